// Merges the summaries of several ranks.
#pragma once

#include "report/ranks.h"

namespace hotstep {

[[nodiscard]] Ranks merge_ranks(std::vector<Rank> read);
// Finds the same collective on each rank. Fills in the collectives, the stragglers, each rank's waiting, and notes.
void match_collectives(Ranks& all);
// `present` is sorted. Nothing when no rank is missing.
[[nodiscard]] std::optional<Warning> missing_ranks(const std::vector<std::int64_t>& present, std::int64_t world_size);
// "0-3, 7"
[[nodiscard]] std::string ranges_of(std::vector<std::int64_t> numbers);

}  // namespace hotstep
