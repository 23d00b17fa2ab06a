#pragma once

#include "compare/ranks.h"
#include "output/json_writer.h"
#include "output/page.h"
#include "rules/report.h"

namespace hotstep {

// What merge_ranks() reads.
[[nodiscard]] std::string rank_summary(const Report& report, const std::string& path,
                                       const std::vector<std::string>& matched_phases);
[[nodiscard]] std::string failed_rank_summary(std::string_view error, const std::string& path);

void write_ranks(JsonWriter& json, const Ranks& all);
void write_ranks(Page& page, const Ranks& all);

}  // namespace hotstep
