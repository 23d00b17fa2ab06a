// A recompile lists the first guard that failed in each cached variant. This picks the one that caused it.
#pragma once

#include "model/compile_log.h"

namespace hotstep {

// Sets the `guard` of each recompile, and of each limit that one of them hit.
void choose_guards(CompileProcess& process);

}  // namespace hotstep
