#include "analysis/pauses.h"

#include <bitset>
#include <unordered_map>

#include "analysis/boundaries.h"

namespace hotstep {
namespace {

constexpr Nanos kShortestPause = kMillisecond;  // Under any scheduler's time slice.
constexpr std::size_t kFewestPauses = 3;
constexpr std::size_t kPassesForEachPause = 10;  // With fewer it is not rare,
constexpr std::size_t kPassesOnBusyMachine = 4;  // unless pauses are known to have happened.
constexpr Nanos kTimesTheUsual = 10;

// A point of the program is known by the 16 boundaries that lead up to it.
using Point = std::uint64_t;

struct Passes {
  std::size_t count = 0;
  Nanos short_time = 0;
  std::vector<std::pair<std::size_t, Interval>> long_ones;  // Each with the number of its pass.
  bool in_operator = false;

  // As with `if step % 100 == 0`, which is the program's own doing.
  [[nodiscard]] bool is_periodic() const {
    const auto spacing = [&](std::size_t at) { return long_ones[at].first - long_ones[at - 1].first; };
    for (std::size_t at = 2; at < long_ones.size(); ++at) {
      if (spacing(at) != spacing(1)) return false;
    }
    return long_ones.size() > 2;
  }

  [[nodiscard]] bool long_ones_are_pauses(std::size_t passes_for_each) const {
    return !long_ones.empty() && count >= passes_for_each * long_ones.size() && !is_periodic() &&
           kTimesTheUsual * short_time <= kShortestPause * static_cast<Nanos>(count - long_ones.size());
  }
};

// Calls visit(point, slice, whether it is inside an operator) for all but the slices inside runtime calls.
template <class Visit>
void for_each_point(const Trace& trace, const Boundaries& boundaries, ThreadId thread, const Visit& visit) {
  constexpr std::uint64_t kSpreadsBits = 0x9E3779B97F4A7C15;
  Point point = 0;
  Nanos operator_end = 0;
  boundaries.for_each(thread, [&](const Boundary& next, Interval slice) {
    point = (point << 4U) ^ ((2 * row(trace.group(next.name)) + static_cast<std::size_t>(next.opens)) * kSpreadsBits);
    if (next.kind != Boundary::Kind::kCall || next.opens) visit(point, slice, slice.start < operator_end);
    if (next.kind == Boundary::Kind::kOperator) operator_end = std::max(operator_end, trace.operators.end[next.span]);
  });
}

}  // namespace

IntervalSet find_pauses(const Trace& trace, ThreadId thread) {
  const bool was_busy = trace.scheduling && trace.scheduling->was_busy();
  const Boundaries boundaries(trace);
  std::unordered_map<Point, Passes> points;
  constexpr unsigned kFilterBits = 16;
  std::bitset<std::size_t{1} << kFilterBits> may_be_among_them;
  bool any_outside_operators = false;
  for_each_point(trace, boundaries, thread, [&](Point point, Interval slice, bool in_operator) {
    if (slice.length() < kShortestPause) return;
    points[point].in_operator = in_operator;
    may_be_among_them.set(point >> (64 - kFilterBits));
    any_outside_operators |= !in_operator;
  });
  if (!any_outside_operators || (!was_busy && points.size() < 2)) return {};

  for_each_point(trace, boundaries, thread, [&](Point point, Interval slice, bool) {
    const auto found = may_be_among_them[point >> (64 - kFilterBits)] ? points.find(point) : points.end();
    if (found == points.end()) return;
    Passes& passes = found->second;
    if (passes.count++ == 0) return;  // A first pass is slow for reasons of its own.
    if (slice.length() < kShortestPause) passes.short_time += slice.length();
    if (slice.length() >= kShortestPause) passes.long_ones.emplace_back(passes.count, slice);
  });

  // An operator may be long because of its inputs, so those are evidence that pauses happen, but are not pauses.
  std::vector<Interval> pauses;
  std::size_t total = 0;
  std::size_t most_at_one_point = 0;
  for (const auto& [point, passes] : points) {
    if (!passes.long_ones_are_pauses(was_busy ? kPassesOnBusyMachine : kPassesForEachPause)) continue;
    total += passes.long_ones.size();
    most_at_one_point = std::max(most_at_one_point, passes.long_ones.size());
    for (const auto& [pass, slice] : passes.long_ones) {
      if (!passes.in_operator) pauses.push_back(slice);
    }
  }
  const bool change_places = total >= kFewestPauses && 4 * most_at_one_point <= 3 * total;
  return was_busy || change_places ? IntervalSet(std::move(pauses)) : IntervalSet{};
}

}  // namespace hotstep
