// A finding that one run lacks is not always fixed. `own` is the side that has it.
#pragma once

#include "compare/diff/diff.h"

namespace hotstep {

// What is near its rule's threshold is reported in one run and not in the next, though little has changed.
[[nodiscard]] bool is_only_unreported(const Finding& finding, const ComparedRun& own, const ComparedRun& other);
// False when `other` is of the wrong kind, or lacks the finding's ranks or rows.
[[nodiscard]] bool could_have_shown(const Finding& finding, const ComparedRun& own, const ComparedRun& other);

}  // namespace hotstep
