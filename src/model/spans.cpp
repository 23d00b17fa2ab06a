#include "model/spans.h"

namespace hotstep {

IdRange<SpanId> SpanTable::starting_in(ThreadId thread, Interval window) const {
  const Nanos* const base = start.data();
  const Nanos* const limit = base + of_thread[thread].last;
  const Nanos* const first = std::lower_bound(base + of_thread[thread].first, limit, window.start);
  // Most windows are short, so gallop to the far edge.
  std::ptrdiff_t reach = 8;
  while (reach < limit - first && first[reach] < window.end) reach *= 4;
  const Nanos* const last = std::lower_bound(first, first + std::min(reach, limit - first), window.end);
  return {static_cast<std::size_t>(first - base), static_cast<std::size_t>(last - base)};
}

SpanId SpanTable::innermost_at(ThreadId thread, Nanos time) const { return enclosing(thread, {time, time + 1}); }

SpanId SpanTable::enclosing(ThreadId thread, Interval window) const {
  const Nanos* const first = start.data() + of_thread[thread].first;
  const Nanos* const after = std::upper_bound(first, start.data() + of_thread[thread].last, window.start);
  if (after == first) return kNone<SpanId>;
  auto id = id_at<SpanId>(static_cast<std::size_t>(after - start.data()) - 1);
  while (known(id) && end[id] < window.end) id = parent[id];
  return id;
}

SpanId SpanTable::root_of(SpanId id) const {
  while (known(id) && known(parent[id])) id = parent[id];
  return id;
}

int SpanTable::depth(SpanId id) const {
  int levels = 0;
  for (; known(id); id = parent[id]) ++levels;
  return levels;
}

}  // namespace hotstep
