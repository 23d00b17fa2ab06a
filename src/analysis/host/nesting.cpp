#include "analysis/host/nesting.h"

namespace hotstep::views {

bool shows_frame(const Trace& trace, Frames frames, StringId name) {
  return frames == Frames::kAll ||
         (frames == Frames::kEditable && (trace.names[name].editable || trace.names[name].kind == FrameKind::kModule));
}

void visit_nested(const Trace& trace, ThreadId thread, Frames frames, const std::function<void(const Nested&)>& open,
                  const std::function<void(const Nested&)>& close) {
  const std::array<const SpanTable*, 3> tables = trace.span_tables();
  std::array<IdRange<SpanId>, 3> left{tables[0]->of_thread[thread], tables[1]->of_thread[thread],
                                      tables[2]->of_thread[thread]};
  std::size_t call = 0;
  const auto next_of = [&](std::size_t source) -> Nested {
    const auto kind = static_cast<SpanKind>(source);
    if (kind == SpanKind::kCall) {
      while (call < trace.calls.size() && trace.calls[id_at<CallId>(call)].thread != thread) ++call;
      if (call == trace.calls.size()) return {{kForever, kForever}};
      const Call& one = trace.calls[id_at<CallId>(call)];
      return {{one.start, one.end}, one.name, kind, static_cast<std::uint32_t>(call++)};
    }
    const SpanTable& table = *tables.at(source);
    for (IdRange<SpanId>& range = left.at(source); !range.empty();) {
      const auto id = id_at<SpanId>(range.first++);
      if (kind != SpanKind::kFrame || shows_frame(trace, frames, table.name[id]))
        return {table.interval(id), table.name[id], kind, static_cast<std::uint32_t>(id)};
    }
    return {{kForever, kForever}};
  };
  std::array heads{next_of(0), next_of(1), next_of(2), next_of(3)};
  std::vector<Nested> stack;
  while (true) {
    auto* const head =
        std::ranges::min_element(heads, {}, [](const Nested& one) { return std::pair(one.start, -one.end); });
    Nested span = *head;
    const auto gives_way = [&](const Nested& top) {
      if (top.end >= span.end) return false;
      const bool overlaps_by_rounding = top.end - span.start <= std::min(kMicrosecond, span.end - top.end);
      return overlaps_by_rounding || (span.kind == SpanKind::kLabel && top.kind == SpanKind::kFrame);
    };
    for (; !stack.empty() && (stack.back().end <= span.start || gives_way(stack.back())); stack.pop_back()) {
      stack.back().end = std::min(stack.back().end, span.start);
      close(stack.back());
    }
    if (span.start == kForever) return;
    *head = next_of(static_cast<std::size_t>(head - heads.begin()));
    if (!stack.empty()) span.end = std::min(span.end, stack.back().end);
    open(stack.emplace_back(span));
  }
}

std::vector<ThreadId> host_threads(const Trace& trace) {
  Column<ThreadId, std::size_t> spans(trace.threads.size());
  for (const Call& call : trace.calls) ++spans[call.thread];
  std::vector<ThreadId> threads;
  for (const ThreadId thread : trace.threads.ids()) {
    for (const SpanTable* table : trace.span_tables()) spans[thread] += table->of_thread[thread].size();
    if (spans[thread] > 0) threads.push_back(thread);
  }
  std::ranges::stable_sort(threads, std::greater{}, [&](ThreadId thread) { return spans[thread]; });
  return threads;
}

}  // namespace hotstep::views
