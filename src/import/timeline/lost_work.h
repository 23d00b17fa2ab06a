// Finds device work that must have run but is not in the trace, so that it does not read as an idle device.
#pragma once

#include "import/faults.h"
#include "model/trace.h"

namespace hotstep::kineto {

// Sets `lost_work` on calls, and widens `trace.unobserved`.
void mark_lost_work(Trace& trace, FaultLog& faults);

}  // namespace hotstep::kineto
