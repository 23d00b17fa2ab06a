// Reads hotstep's own JSON back: a saved report, or a rank's summary.
#pragma once

#include "import/json/walk.h"
#include "rules/rule.h"

namespace hotstep::saved {

// The raw value at a path of keys, or an empty view.
[[nodiscard]] std::string_view at(std::string_view object, Words path);
[[nodiscard]] std::optional<double> number_at(std::string_view object, Words path);
[[nodiscard]] std::optional<Nanos> time_at(std::string_view object, Words path);

[[nodiscard]] bool is_report(std::string_view head);
// A rule that this version does not know is left out.
[[nodiscard]] Findings findings_in(std::string_view object);
// Empty for a run with no ranks.
[[nodiscard]] std::vector<std::int64_t> ranks_in(std::string_view report);
[[nodiscard]] std::vector<Warning> warnings_in(std::string_view object);

}  // namespace hotstep::saved
