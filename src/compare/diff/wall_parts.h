// Divides the change in wall time between two traces into parts that do not overlap.
#pragma once

#include "analysis/analysis.h"

namespace hotstep {

// A time is absent when a table that was cut off may hold it.
struct Part {
  std::string name;
  std::optional<Nanos> before;
  std::optional<Nanos> after;

  [[nodiscard]] Nanos change() const { return before && after ? *after - *before : 0; }
};

inline constexpr std::string_view kExtraSteps = "steps that only one run has";

// Each moment belongs to the device work that ran then or, when none did, to what the host was doing. Where the steps
// match, those that only one run has are one part.
[[nodiscard]] std::vector<Part> wall_parts(const Analysis& before, const Analysis& after, bool steps_match);

}  // namespace hotstep
