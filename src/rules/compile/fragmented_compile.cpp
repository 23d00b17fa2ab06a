#include <set>

#include "rules/rule.h"

namespace hotstep::rules {
namespace {

constexpr std::size_t kManyRegions = 4;

Findings find_fragmented_compile(const Evidence& evidence) {
  const Trace& trace = evidence.trace;
  const Analysis& analysis = evidence.analysis;
  const ThreadId thread = known(analysis.loop.thread) ? analysis.loop.thread : analysis.locator.main_thread();
  if (analysis.meter.compiled_regions().empty() || !known(thread)) return {};
  const Interval step = analysis.loop.steps.empty() ? Interval{0, trace.wall} : Interval(analysis.loop.steps.back());

  // "Torch-Compiled Region: 3/1" is the second compile of frame 3. Regional compilation calls one frame many times.
  std::set<std::string_view> frames;
  std::size_t calls = 0;
  Place place;
  for (const SpanId id : trace.operators.starting_in(thread, step)) {
    const std::string_view name = trace.text(trace.operators.name[id]);
    if (!trace.is(trace.operators.name[id], Tag::kCompiledRegion)) continue;
    ++calls;
    if (frames.insert(name.substr(0, name.rfind('/'))).second && frames.size() == 2) {
      place = analysis.locator.place_at(thread, trace.operators.start[id]);
    }
  }
  if (frames.size() < kManyRegions) return {};
  const Nanos idle = analysis.gaps.host_idle.overlap(time_of(analysis.meter.compiled_regions()));
  return {{
      .title = fmt::format("{} is split across {} compiled regions", analysis.loop.steps.empty() ? "The run" : "A step",
                           frames.size()),
      .place = place,
      .observed = idle,
      .evidence = fmt::format("They are entered {}.", counted(calls, "time")),
      .fix = "Run with TORCH_LOGS=graph_breaks, or compile with fullgraph=True, and remove the breaks that it names.",
      .unpriced = "the trace cannot show what one graph would fuse",
  }};
}

}  // namespace

extern const Rule kFragmentedCompile{
    .id = "fragmented-compile",
    .what = "One step runs four or more different compiled regions.",
    .why = "Each graph break returns to Python, checks guards again, and stops fusion and CUDA graphs at its edge.",
    .fix = "Find the breaks with TORCH_LOGS=graph_breaks or fullgraph=True, and remove them.",
    .silent = "Regional compilation, which calls the same few regions many times.",
    .find = find_fragmented_compile,
};

}  // namespace hotstep::rules
