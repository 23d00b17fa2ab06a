// A thread that loses its core, or collects garbage, stands still wherever it happens to be.
#pragma once

#include "model/trace.h"

namespace hotstep {

// Long stretches with no event, outside operators, at points of the program that usually pass at once. They count only
// when they come at changing points, or the recorder saw that the machine was busy.
[[nodiscard]] IntervalSet find_pauses(const Trace& trace, ThreadId thread);

}  // namespace hotstep
