// Time is integer nanoseconds everywhere. Intervals are half-open.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace hotstep {

using Nanos = std::int64_t;

inline constexpr Nanos kMicrosecond = 1000;
inline constexpr Nanos kMillisecond = 1000 * kMicrosecond;
inline constexpr Nanos kSecond = 1000 * kMillisecond;
// Beyond any clock reading, and small enough that the sum or difference of two cannot overflow.
inline constexpr Nanos kForever = 4'000'000'000'000'000'000;

// Absent for what is no time: NaN, or over ten days either way. Many of these can be added up.
[[nodiscard]] std::optional<Nanos> from_seconds(double seconds);

struct Interval {
  Nanos start = 0;
  Nanos end = 0;

  [[nodiscard]] Nanos length() const { return end - start; }
  [[nodiscard]] bool holds(Nanos time) const { return start <= time && time < end; }
  bool operator==(const Interval&) const = default;
};

// Disjoint intervals in ascending order.
class IntervalSet {
 public:
  IntervalSet() = default;
  explicit IntervalSet(std::vector<Interval> any_order);

  // `next` must not start before the last one added.
  void append(Interval next);

  [[nodiscard]] std::span<const Interval> parts() const { return parts_; }
  [[nodiscard]] bool empty() const { return parts_.empty(); }
  [[nodiscard]] Nanos length() const;
  [[nodiscard]] bool holds(Nanos time) const;
  [[nodiscard]] std::span<const Interval> touching(Interval window) const;
  [[nodiscard]] Nanos overlap(Interval window) const;
  [[nodiscard]] Nanos overlap(const IntervalSet& other) const;
  [[nodiscard]] IntervalSet holes_in(Interval window) const;

 private:
  std::vector<Interval> parts_;
};

[[nodiscard]] inline Interval clip(Interval interval, Interval window) {
  const Nanos start = std::max(interval.start, window.start);
  return {start, std::max(start, std::min(interval.end, window.end))};
}

}  // namespace hotstep
