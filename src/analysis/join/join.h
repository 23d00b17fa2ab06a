// Takes times from a light trace, and names from a trace of the same work with stacks.
#pragma once

#include "model/trace.h"

namespace hotstep::join {

// Gives `light` the other's Python frames, shapes and memory events, on its own clock, and says where the kernels of
// its graphs come from. If the two do not record the same work, it gets a warning instead.
void add_names(Trace& light, const Trace& naming);

}  // namespace hotstep::join
