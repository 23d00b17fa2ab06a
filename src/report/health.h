// The six checks that a person makes by eye on a diffusion trace.
#pragma once

#include <string>
#include <vector>

#include "analysis/analysis.h"

namespace hotstep {

enum class Health : std::uint8_t { kPass, kWarn, kFail, kNotRecorded };

struct HealthLine {
  std::string_view check;
  Health status = Health::kNotRecorded;
  std::string detail;  // The measurement or, when there is none, how to record it.
};

[[nodiscard]] std::vector<HealthLine> check_health(const Analysis& analysis);

[[nodiscard]] std::string_view name_of(Health status);

}  // namespace hotstep
