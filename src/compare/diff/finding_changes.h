#pragma once

#include "compare/diff/diff.h"

namespace hotstep {

// Sorts the findings of both into the diff's fixed, added and remaining ones.
void compare_findings(const ComparedRun& before, const ComparedRun& after, Diff& diff);

}  // namespace hotstep
