#include "replay/latencies.h"

#include "base/stats.h"

namespace hotstep::replay {
namespace {

// For a trace with no sample of its own. These are typical of the real traces that have them.
constexpr Nanos kDefaultLaunch = 3 * kMicrosecond;
constexpr Nanos kDefaultCudaGap = 1300;
constexpr Nanos kDefaultWake = 5 * kMicrosecond;
constexpr Nanos kDefaultGraphCostPerNode = kMicrosecond;

constexpr Nanos kClearMargin = 5 * kMicrosecond;
constexpr std::size_t kEnoughSamples = 16;

// The gap between queued operations depends on these, so each combination has its own estimate on each stream.
constexpr std::size_t kBesideOtherStream = 1;
constexpr std::size_t kInGraph = 2;
constexpr std::size_t kNextToCopy = 4;
constexpr std::size_t kSituations = 8;

void estimate_device_delays(const Trace& trace, Latencies& latencies) {
  std::vector<Nanos> launches;
  std::vector<Nanos> all_gaps;
  std::vector<std::vector<Nanos>> gaps(kSituations * trace.streams.size());
  Column<DeviceOpId, std::uint32_t> class_of;
  class_of.reserve(trace.device_ops.size());
  Column<StreamId, const DeviceOp*> last(trace.streams.size());
  Column<DeviceId, const DeviceOp*> last_on_device(trace.devices.size());
  for (const DeviceOp& op : trace.device_ops) {
    const DeviceOp*& ahead = last[op.stream];
    const DeviceOp*& running = last_on_device[trace.streams[op.stream].device];
    std::size_t situation = 0;
    if (running != nullptr && running->stream != op.stream && running->end > op.start) situation |= kBesideOtherStream;
    if (ahead != nullptr && known(op.launch) && op.launch == ahead->launch) situation |= kInGraph;
    if (ahead != nullptr && (!ahead->is_kernel() || !op.is_kernel())) situation |= kNextToCopy;
    class_of.push_back(static_cast<std::uint32_t>(kSituations * row(op.stream) + situation));

    const Nanos returned = known(op.launch) ? trace.calls[op.launch].end : -kForever;
    const Nanos free = ahead != nullptr ? ahead->end : -kForever;
    if (op.start >= free && ((situation & kInGraph) != 0 || returned + kClearMargin < free)) {
      gaps[class_of.back()].push_back(op.start - free);
      all_gaps.push_back(op.start - free);
    } else if (free + kClearMargin < returned && op.start >= returned) {
      launches.push_back(op.start - returned);
    }
    if (op.end >= free) ahead = &op;
    if (running == nullptr || op.end >= running->end) running = &op;
  }

  latencies.launch = usual_delay(launches, kDefaultLaunch);
  // ROCm stamps a queued kernel's start at the end of the one before.
  const Nanos overall = usual_delay(all_gaps, trace.vendor == Vendor::kRocm ? 0 : kDefaultCudaGap);
  std::vector<Nanos> estimates;
  estimates.reserve(gaps.size());
  for (const std::vector<Nanos>& own : gaps) {
    const auto close =
        static_cast<std::size_t>(std::ranges::count_if(own, [&](Nanos one) { return one <= overall + kJitter; }));
    estimates.push_back(close >= kEnoughSamples && over_half(close, own.size()) ? usual_delay(own, overall) : overall);
  }
  latencies.gap.reserve(class_of.size());
  for (const std::uint32_t one : class_of) latencies.gap.push_back(static_cast<std::int32_t>(estimates[one]));
}

void estimate_wake_ups(const Analysis& analysis, Latencies& latencies) {
  const Trace& trace = analysis.trace;
  std::vector<Nanos> syncs;
  std::vector<Nanos> copies;
  for (const Wait& wait : analysis.waits.list) {
    const Call& call = trace.calls[wait.call];
    Nanos done = 0;
    for (const DeviceOpId op : analysis.waits.awaited_by(wait)) done = std::max(done, trace.device_ops[op].end);
    if (done > call.start) (call.launches() ? copies : syncs).push_back(call.end - done);
  }
  latencies.wake_from_sync = usual_delay(syncs, kDefaultWake);
  latencies.wake_from_copy = usual_delay(copies, kDefaultWake);

  std::vector<Nanos> releases;
  releases.reserve(analysis.launches.held.size());
  for (const HeldLaunch& held : analysis.launches.held) {
    releases.push_back(trace.calls[held.call].end - trace.device_ops[held.release].end);
  }
  latencies.wake_from_full_queue = usual_delay(releases, 0);
}

Nanos estimate_graph_cost(const Analysis& analysis) {
  std::vector<Nanos> costs;
  for (const CallId id : analysis.trace.calls.ids()) {
    const Call& call = analysis.trace.calls[id];
    if (call.role != CallRole::kGraphLaunch) continue;
    const std::size_t nodes = analysis.submissions.launched_by(id).size();
    if (nodes >= kEnoughSamples) costs.push_back(call.duration() / static_cast<Nanos>(nodes));
  }
  return median(std::move(costs)).value_or(kDefaultGraphCostPerNode);
}

}  // namespace

Nanos usual_delay(const std::vector<Nanos>& samples, Nanos fallback) {
  std::vector<Nanos> plausible;
  std::ranges::copy_if(samples, std::back_inserter(plausible), [](Nanos one) { return one <= kLongestLatency; });
  const std::optional<Nanos> middle = median(plausible);
  if (!middle) return fallback;
  Nanos sum = 0;
  Nanos count = 0;
  for (const Nanos one : plausible) {
    if (one > *middle + kJitter) continue;
    sum += one;
    ++count;
  }
  return std::max<Nanos>(0, (sum + count / 2) / count);
}

Latencies estimate_latencies(const Analysis& analysis) {
  Latencies latencies;
  estimate_device_delays(analysis.trace, latencies);
  estimate_wake_ups(analysis, latencies);
  latencies.graph_cost_per_node = estimate_graph_cost(analysis);
  return latencies;
}

}  // namespace hotstep::replay
