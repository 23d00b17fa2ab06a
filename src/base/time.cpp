#include "base/time.h"

#include <cmath>

namespace hotstep {

std::optional<Nanos> from_seconds(double seconds) {
  return std::abs(seconds) < 1e6 ? std::optional<Nanos>(std::llround(seconds * 1e9)) : std::nullopt;
}

IntervalSet::IntervalSet(std::vector<Interval> any_order) {
  if (!std::ranges::is_sorted(any_order, {}, &Interval::start)) std::ranges::sort(any_order, {}, &Interval::start);
  for (const Interval& interval : any_order) append(interval);
}

void IntervalSet::append(Interval next) {
  if (next.end <= next.start) return;
  if (!parts_.empty() && next.start <= parts_.back().end) {
    parts_.back().end = std::max(parts_.back().end, next.end);
  } else {
    parts_.push_back(next);
  }
}

Nanos IntervalSet::length() const {
  Nanos total = 0;
  for (const Interval& part : parts_) total += part.length();
  return total;
}

bool IntervalSet::holds(Nanos time) const { return !touching({time, time + 1}).empty(); }

std::span<const Interval> IntervalSet::touching(Interval window) const {
  const auto first = std::ranges::upper_bound(parts_, window.start, {}, &Interval::end);
  return {first, std::ranges::lower_bound(first, parts_.end(), window.end, {}, &Interval::start)};
}

Nanos IntervalSet::overlap(Interval window) const {
  Nanos total = 0;
  for (const Interval& part : touching(window)) total += clip(part, window).length();
  return total;
}

Nanos IntervalSet::overlap(const IntervalSet& other) const {
  Nanos total = 0;
  for (const Interval& part : other.parts_) total += overlap(part);
  return total;
}

IntervalSet IntervalSet::holes_in(Interval window) const {
  IntervalSet holes;
  Nanos from = window.start;
  for (const Interval& part : touching(window)) {
    holes.append({from, part.start});
    from = std::max(from, part.end);
  }
  holes.append({from, window.end});
  return holes;
}

}  // namespace hotstep
