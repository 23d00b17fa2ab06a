// Finds the same collective on each rank, and tells waiting from transfer.
#pragma once

#include "compare/ranks/merge.h"

namespace hotstep {

// Fills in the collectives, the stragglers, each rank's waiting, and notes on them.
void match_collectives(Ranks& all);

}  // namespace hotstep
