#include "analysis/host/start_up.h"

#include "base/stats.h"

namespace hotstep {
namespace {

constexpr Nanos kShortestLoad = 500 * kMicrosecond;  // Loading a kernel takes at least this,
constexpr Nanos kLoadOverLaunch = 50;                // and this many usual launches.
constexpr std::size_t kFirstsForEachRepeat = 4;      // If later launches are often slow too, loading is not the cause.

bool mostly_waits(const WorkloadMeter& meter, const Call& call) {
  return over_half(meter.waiting().overlap(call.interval()), call.duration());
}

HostSpans find_slow_calls(const Trace& trace, const Loop& loop, const WorkloadMeter& meter, const IntervalSet& taken) {
  constexpr Nanos kShortest = 20 * kMillisecond;
  HostSpans found;
  NameSet recurring(trace);
  for (const Call& call : trace.calls) {
    const bool may_be_long = call.role == CallRole::kAsyncCopy || call.role == CallRole::kGraphLaunch;
    if (call.duration() < kShortest || may_be_long || mostly_waits(meter, call)) continue;
    if (over_half(taken.overlap(call.interval()), call.duration())) continue;
    if (loop.steps.size() > 1 && call.start >= loop.steps.front().end) recurring.add(call.name);
    found.push_back({call.interval(), call.thread, call.name});
  }
  std::erase_if(found, [&](const HostSpan& call) { return recurring(call.name); });
  return outermost(std::move(found));
}

// Older drivers record no event for loading a kernel. It then shows as slow first launches of several kernels, where
// launches are otherwise quick.
HostSpans slow_first_launches(const Trace& trace, const WorkloadMeter& meter, const Launches& launches) {
  constexpr std::size_t kFewestKernels = 3;
  const Nanos shortest = std::max(kShortestLoad, kLoadOverLaunch * launches.typical_cost);
  NameSet launched(trace);
  HostSpans first;
  std::size_t slow_repeats = 0;
  for (const Call& call : trace.calls) {
    if (call.role != CallRole::kLaunch || !known(call.first_op)) continue;
    const StringId kernel = trace.device_ops[call.first_op].name;
    if (call.duration() >= shortest && !mostly_waits(meter, call)) {
      slow_repeats += static_cast<std::size_t>(launched(kernel));
      if (!launched(kernel)) first.push_back({{call.start, call.end - launches.typical_cost}, call.thread, call.name});
    }
    launched.add(kernel);
  }
  return first.size() >= kFewestKernels && first.size() > kFirstsForEachRepeat * slow_repeats ? first : HostSpans{};
}

HostSpans find_module_loads(const Trace& trace, const WorkloadMeter& meter, const Launches& launches) {
  HostSpans loads;
  for (const DriverOverhead& one : trace.overheads) {
    if (one.kind == DriverOverhead::Kind::kModuleLoading) loads.push_back({one, one.thread, one.name});
  }
  if (loads.empty()) loads = slow_first_launches(trace, meter, launches);
  for (const Call& call : trace.calls) {
    if (trace.is(call.name, Tag::kLoadsModule)) loads.push_back({call.interval(), call.thread, call.name});
  }
  return outermost(std::move(loads));
}

}  // namespace

HostSpans StartUp::all() const {
  HostSpans spans = slow_calls;
  spans.insert(spans.end(), module_loads.begin(), module_loads.end());
  return outermost(std::move(spans));
}

StartUp find_start_up(const Trace& trace, const Landmarks& marks, const Loop& loop, const WorkloadMeter& meter,
                      const Launches& launches) {
  // The compiler's and the profiler's time is theirs to answer for.
  std::vector<Interval> others(marks.compilation.begin(), marks.compilation.end());
  for (const DriverOverhead& one : trace.overheads) {
    if (one.kind == DriverOverhead::Kind::kProfiler) others.push_back(one);
  }
  const IntervalSet theirs(others);
  HostSpans loads = find_module_loads(trace, meter, launches);
  std::erase_if(loads, [&](const HostSpan& load) { return over_half(theirs.overlap(load), load.length()); });
  others.insert(others.end(), loads.begin(), loads.end());
  return {find_slow_calls(trace, loop, meter, IntervalSet(std::move(others))), std::move(loads)};
}

}  // namespace hotstep
