// What a report says about the ranks of one run.
#pragma once

#include "analysis/device/collectives.h"
#include "report/summary.h"

namespace hotstep {

struct Rank : TraceSummary {
  std::string path;
  std::string error;  // Why it could not be read. It then has only its path.
  std::optional<std::int64_t> world_size;
  Nanos epoch = 0;
  std::optional<Nanos> exposed_communication;
  std::vector<Collective> collectives;      // In Unix time.
  std::vector<std::string> matched_phases;  // The texts of --phase that it has.
  Summary summary;                          // Without its trace.
  std::optional<Nanos> waiting;             // For other ranks, in the collectives that were matched.
};

// A rank always comes as JSON, so that one which another machine analysed gives the same result.
[[nodiscard]] Rank read_rank(std::string_view json);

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
  std::vector<std::string> of_other_jobs;  // Paths, which a warning names.
  std::vector<std::string> left_out;       // Paths: other cycles, and traces with no rank.
};

}  // namespace hotstep
