#pragma once

#include <string>

#include "replay/profiler/baseline.h"

namespace hotstep {

// How much of the run was the profiler's, whether that was taken out, and what to do about it. Empty when none was.
[[nodiscard]] std::string describe_profiler_cost(const Baseline& baseline);

// Whether it is large enough to change what a reader makes of the recorded times.
[[nodiscard]] bool profiler_distorts(const Baseline& baseline);

}  // namespace hotstep
