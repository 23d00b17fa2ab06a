#include "rules/rule.h"

namespace hotstep::rules {

extern const Rule kLaunchBound;

namespace {

constexpr Nanos kSmallKernel = 10 * kMicrosecond;
constexpr std::size_t kLongRun = 8;

// What a compiler cannot merge with its neighbours, or has already.
bool resists_fusion(const NameInfo& kernel) {
  return kernel.kernel_class <= WorkClass::kAttention || kernel.tags.has(Tag::kOpaqueKernel);
}

Findings find_small_kernels(const Evidence& evidence) {
  const Trace& trace = evidence.trace;
  const Analysis& analysis = evidence.analysis;
  if (!analysis.has_launches() || evidence.observed_by(kLaunchBound) > 0) return {};
  const IntervalSet compiled = time_of(analysis.meter.compiled_regions());
  const auto is_fusible = [&](DeviceOpId id) {
    const DeviceOp& op = trace.device_ops[id];
    return op.kind == WorkKind::kCompute && op.duration() < kSmallKernel && !resists_fusion(trace.names[op.name]) &&
           known(op.launch) && trace.calls[op.launch].role != CallRole::kGraphLaunch &&
           !compiled.holds(trace.calls[op.launch].start);
  };

  std::map<Place, Nanos> by_place;
  std::size_t runs = 0;
  std::size_t kernels = 0;
  Nanos time = 0;
  for (const Stream& stream : trace.streams) {
    for (auto first = stream.ops.begin(), last = first; first != stream.ops.end(); first = last) {
      first = std::find_if(first, stream.ops.end(), is_fusible);
      last = std::find_if_not(first, stream.ops.end(), is_fusible);
      const std::span<const DeviceOpId> run(first, last);
      if (run.size() < kLongRun) continue;
      Nanos own = 0;
      for (const DeviceOpId id : run) own += trace.device_ops[id].duration();
      const Call& middle = trace.calls[trace.device_ops[run[run.size() / 2]].launch];
      by_place[analysis.locator.place_at(middle.thread, middle.start)] += own;
      ++runs;
      kernels += run.size();
      time += own;
    }
  }
  if (evidence.share(time) < kNoticeablePct) return {};
  const Place place = std::ranges::max_element(by_place, {}, [](const auto& entry) { return entry.second; })->first;
  return {{
      .title = fmt::format("Long runs of small unfused kernels{}", evidence.in(place)),
      .place = place,
      .observed = time,
      .evidence = fmt::format("{} under 10 us, in {}, take {}.", counted(kernels, "kernel"), counted(runs, "run"),
                              format_time(time)),
      .fix = "Compile this code so that they fuse. For an optimizer, pass fused=True or foreach=True.",
      .unpriced = "the trace cannot show which kernels would fuse",
  }};
}

}  // namespace

extern const Rule kSmallKernels{
    .id = "small-kernels",
    .what = "Runs of eight or more eager kernels, each under 10 us, take 2% of the run or more.",
    .why = "Each has a fixed cost to start, and reads and writes its tensors anew. One fused kernel does that once.",
    .fix = "Use torch.compile on this code, or a fused operator.",
    .silent =
        "Kernels that are compiled or in a graph, matrix products and attention, and runs that launch-bound covers.",
    .find = find_small_kernels,
};

}  // namespace hotstep::rules
