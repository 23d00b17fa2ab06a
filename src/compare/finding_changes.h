#pragma once

#include "compare/diff.h"

namespace hotstep {

// Sorts the findings of both into the diff's fixed, added and remaining ones.
void compare_findings(const Side& before, const Side& after, Diff& diff);

}  // namespace hotstep
