#include "analysis/start_up.h"

namespace hotstep {

HostSpans find_start_up(const Trace& trace, const Landmarks& marks, const Loop& loop, const WorkloadMeter& meter) {
  constexpr Nanos kShortest = 20 * kMillisecond;
  const IntervalSet compiling = time_of(marks.compilation);
  HostSpans found;
  NameSet recurring(trace);
  for (const Call& call : trace.calls) {
    const bool may_be_long = call.role == CallRole::kAsyncCopy || call.role == CallRole::kGraphLaunch;
    if (call.duration() < kShortest || may_be_long || compiling.holds(call.start)) continue;
    if (2 * meter.waiting().overlap({call.start, call.end}) > call.duration()) continue;
    if (loop.steps.size() > 1 && call.start >= loop.steps.front().end) recurring.add(call.name);
    found.push_back({{call.start, call.end}, call.thread, call.name});
  }
  std::erase_if(found, [&](const HostSpan& call) { return recurring(call.name); });
  return outermost(std::move(found));
}

}  // namespace hotstep
