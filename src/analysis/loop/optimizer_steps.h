#pragma once

#include "analysis/loop/steps.h"

namespace hotstep {

// A training loop in which each iteration ends with its last optimizer's step. It has no steps if there are not two.
[[nodiscard]] Loop find_training_loop(const Trace& trace, const Landmarks& marks, ThreadId thread);

}  // namespace hotstep
