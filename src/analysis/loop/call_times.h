// What timed calls show, and how sure that is.
#pragma once

#include <span>

#include "model/recording.h"

namespace hotstep {

struct Timing {
  std::size_t count = 0;
  Nanos mean = 0;
  Nanos median = 0;
  std::optional<Nanos> deviation;  // Of a sample; absent for one call.
};

// The change in the mean time of a call, from one set-up to another. Below zero, the second is faster.
struct Change {
  double pct = 0;
  std::optional<std::pair<double, double>> interval_pct;  // At 95%; absent with fewer than two calls of each.
  // How many calls, the first included, earn back a slower first call. Absent unless the gain is clear.
  std::optional<std::int64_t> pays_after;

  [[nodiscard]] bool is_clear() const { return interval_pct && (interval_pct->first > 0 || interval_pct->second < 0); }
};

// `calls` must not be empty.
[[nodiscard]] Timing summarise(std::span<const Nanos> calls);

// Student's interval on the differences where the calls were made in pairs, and Welch's otherwise.
[[nodiscard]] Change compare_calls(std::span<const Nanos> before, std::span<const Nanos> after, bool paired);

// The same, with the first calls taken into account. Absent unless both have timed calls.
[[nodiscard]] std::optional<Change> compare_set_ups(const PipelineRun& before, const PipelineRun& after, bool paired);

// A compiled set-up against its own calls with the compiled code turned off.
[[nodiscard]] std::optional<Change> compare_with_eager(const PipelineRun& compiled);

}  // namespace hotstep
