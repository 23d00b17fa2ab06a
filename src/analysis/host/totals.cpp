#include "analysis/host/totals.h"

namespace hotstep {

std::vector<OperatorTotal> total_operators(const Trace& trace) {
  const SpanTable& operators = trace.operators;
  Column<StringId, OperatorTotal> by_name(trace.names.size());
  Column<StringId, std::pair<ThreadId, Nanos>> counted_until(trace.names.size(), {kNone<ThreadId>, 0});
  const auto total_of = [&](SpanId id) -> OperatorTotal& { return by_name[trace.group(operators.name[id])]; };
  for (const ThreadId thread : trace.threads.ids()) {
    for (const SpanId id : operators.of_thread[thread]) {
      OperatorTotal& total = total_of(id);
      total.name = trace.group(operators.name[id]);
      ++total.calls;
      auto& [on_thread, until] = counted_until[total.name];
      if (std::exchange(on_thread, thread) != thread) until = 0;
      total.total += std::max<Nanos>(0, operators.end[id] - std::max(until, operators.start[id]));
      until = std::max(until, operators.end[id]);
    }
    operators.for_each_slice(thread, {0, trace.wall}, [&](SpanId id, Interval piece) {
      if (known(id)) total_of(id).own += piece.length();
    });
  }
  for (const DeviceOp& op : trace.device_ops) {
    if (!known(op.launch)) continue;
    const SpanId id = operators.innermost_at(trace.calls[op.launch].thread, trace.calls[op.launch].start);
    if (known(id)) total_of(id).device += op.duration();
  }
  std::vector<OperatorTotal> totals;
  std::ranges::copy_if(by_name, std::back_inserter(totals), [](const OperatorTotal& total) { return total.calls > 0; });
  std::ranges::stable_sort(totals, std::greater{}, &OperatorTotal::own);
  return totals;
}

std::vector<KernelTotal> total_kernels(const Trace& trace, const Locator& locator) {
  std::vector<KernelTotal> totals;
  std::vector<const DeviceOp*> longest;
  Column<StringId, std::size_t> index(trace.names.size(), trace.device_ops.size());
  for (const DeviceOp& op : trace.device_ops) {
    std::size_t& at = index[op.name];
    if (at == trace.device_ops.size()) {
      at = totals.size();
      totals.push_back({op.name, op.kind});
      longest.push_back(&op);
    }
    ++totals[at].calls;
    totals[at].time += op.duration();
    const auto rank = [](const DeviceOp& one) { return std::pair(known(one.launch), one.duration()); };
    if (rank(op) > rank(*longest[at])) longest[at] = &op;
  }
  for (std::size_t at = 0; at < totals.size(); ++at) {
    if (!known(longest[at]->launch)) continue;
    const Call& launch = trace.calls[longest[at]->launch];
    Origin& origin = totals[at].origin = locator.origin_of(launch);
    const auto found = trace.graph_origins.find(totals[at].name);
    if (launch.role != CallRole::kGraphLaunch || found == trace.graph_origins.end()) continue;
    const GraphOrigin& from = found->second;
    origin = {known(from.frame) ? Place{from.frame, from.exact_line} : origin.place, from.op, origin.label, from.module,
              from.inputs};
  }
  std::ranges::stable_sort(totals, std::greater{}, &KernelTotal::time);
  return totals;
}

PythonTime total_python(const Trace& trace, const Locator& locator) {
  const ThreadId main = locator.main_thread();
  if (!known(main)) return {};
  // The main thread waits in backward() while the autograd thread runs its operators.
  std::vector<Interval> native;
  for (const ThreadId thread : trace.threads.ids()) {
    if (thread != main && !locator.is_autograd(thread)) continue;
    for (const SpanId id : trace.operators.of_thread[thread]) {
      if (!known(trace.operators.parent[id])) native.push_back(trace.operators.interval(id));
    }
  }
  const auto operators_end = static_cast<std::ptrdiff_t>(native.size());
  for (const Call& call : trace.calls) {
    if (call.thread == main) native.push_back(call.interval());
  }
  const auto by_start = [](const Interval& a, const Interval& b) { return a.start < b.start; };
  if (std::is_sorted(native.begin(), native.begin() + operators_end, by_start)) {
    std::inplace_merge(native.begin(), native.begin() + operators_end, native.end(), by_start);
  }

  PythonTime python;
  std::map<Place, Nanos> by_place;
  const IntervalSet outside = IntervalSet(std::move(native)).holes_in({0, trace.wall});
  auto hole = outside.parts().begin();
  locator.for_each_place(main, {0, trace.wall}, [&](const Place& place, Interval piece) {
    while (hole != outside.parts().end() && hole->end <= piece.start) ++hole;
    Nanos time = 0;
    for (auto next = hole; next != outside.parts().end() && next->start < piece.end; ++next)
      time += clip(*next, piece).length();
    if (time > 0) by_place[place] += time;
    python.total += time;
  });
  python.in_operators = trace.wall - python.total;
  for (const auto& [place, time] : by_place) python.places.push_back({place, time});
  std::ranges::stable_sort(python.places, std::greater{}, &PlaceTime::time);
  return python;
}

}  // namespace hotstep
