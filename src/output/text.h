// The text form of each result.
#pragma once

#include <string>

#include "output/page.h"
#include "rules/report.h"

namespace hotstep {

[[nodiscard]] std::string report_text(const Report& report, std::string_view input, const TextOptions& options);
[[nodiscard]] std::string warnings_text(const std::vector<Warning>& warnings, const TextOptions& options);

// The measurements under a report's verdict, as tables.
void write_measurements(Page& page, const Analysis& analysis);

}  // namespace hotstep
