// Merges the summaries of several ranks. Each is a JSON text, so that it can come from another machine.
#pragma once

#include "analysis/device/collectives.h"
#include "rules/rule.h"

namespace hotstep {

struct Rank {
  std::string path;
  std::optional<std::int64_t> rank;
  std::optional<std::int64_t> world_size;
  std::string trace;  // Its `trace` section, as JSON.
  std::string verdict;
  Nanos epoch = 0;
  Nanos wall = 0;
  std::optional<Nanos> busy;
  std::optional<Nanos> exposed_communication;
  std::vector<Nanos> steps;
  std::vector<Collective> collectives;  // In Unix time.
  Findings findings;
  std::vector<Warning> warnings;
  std::vector<std::string> matched_phases;  // The texts of --phase that it has.
  std::optional<Nanos> waiting;             // For other ranks, in the collectives that were matched.
};

// The calls of one collective in one group.
struct MatchedCollective {
  std::string group;
  std::string name;
  std::size_t count = 0;
  Nanos waiting = 0;   // The mean over the ranks of the time beyond the shortest.
  Nanos transfer = 0;  // The shortest, which is that of the rank that came last.
  std::int64_t last_rank = 0;
};

struct Straggler {
  std::size_t step = 0;
  std::int64_t rank = 0;
  Nanos lag = 0;
};

struct Ranks {
  std::vector<Rank> ranks;  // In rank order, with one trace of each.
  std::string summary;
  std::vector<std::string> notes;
  std::vector<Straggler> stragglers;
  std::vector<MatchedCollective> collectives;
  std::vector<std::int64_t> unmatched_ranks;  // Those with no collective that the others have.
  Findings findings;
  std::vector<Warning> warnings;
  std::vector<std::string> left_out;  // Paths: other cycles, and traces with no rank.
};

[[nodiscard]] Ranks merge_ranks(std::vector<std::string> summaries);
// `present` is sorted. Nothing when no rank is missing.
[[nodiscard]] std::optional<Warning> missing_ranks(const std::vector<std::int64_t>& present, std::int64_t world_size);
// "0-3, 7"
[[nodiscard]] std::string ranges_of(std::vector<std::int64_t> numbers);

}  // namespace hotstep
