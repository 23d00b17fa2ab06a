// A guessed step may be a layer in one run and a whole call of the model in another.
#pragma once

#include "compare/metrics.h"

namespace hotstep {

// Leaves each with steps that hold the same work as the other's: its own, several of its own joined, or none.
// Returns what it changed, as a clause, or nothing.
[[nodiscard]] std::string keep_same_steps(Metrics& before, Metrics& after);

}  // namespace hotstep
