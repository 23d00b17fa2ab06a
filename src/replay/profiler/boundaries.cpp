#include "replay/profiler/boundaries.h"

namespace hotstep::profiler {

Boundaries::Boundaries(const Trace& trace) : trace_(trace), others_(trace.threads.size()) {
  using Kind = Boundary::Kind;
  const auto by_time = [](const Boundary& a, const Boundary& b) { return a.time < b.time; };
  Column<ThreadId, std::size_t> events(trace.threads.size());
  for (const Call& call : trace.calls) ++events[call.thread];
  for (const ThreadId thread : trace.threads.ids())
    others_[thread].reserve(2 * (events[thread] + trace.annotations.of_thread[thread].size()) + 1);
  for (const Call& call : trace.calls) {
    std::vector<Boundary>& list = others_[call.thread];
    if (!list.empty() && call.start < list.back().time) continue;  // A driver call inside its runtime call.
    list.push_back({call.start, Kind::kCall, true, call.name});
    list.push_back({call.end, Kind::kCall, false, call.name});
  }
  Column<ThreadId, std::vector<Boundary>> memory(trace.threads.size());
  for (const MemoryEvent& event : trace.memory) {
    if (!trace.joined && event.time >= 0) memory[event.thread].push_back({event.time, Kind::kMemory, true});
  }
  for (const ThreadId thread : trace.threads.ids()) {
    std::vector<Boundary> labels;
    SpanCursor cursor(trace.annotations, trace.annotations.of_thread[thread], Kind::kLabel);
    for (; cursor.next().time < kForever; cursor.advance()) labels.push_back(cursor.next());
    std::ranges::stable_sort(labels, by_time);
    std::vector<Boundary>& list = others_[thread];
    for (const std::vector<Boundary>* more : {&labels, &memory[thread]}) {
      const auto middle = list.insert(list.end(), more->begin(), more->end());
      std::inplace_merge(list.begin(), middle, list.end(), by_time);
    }
    list.push_back({kForever});
  }
}

}  // namespace hotstep::profiler
