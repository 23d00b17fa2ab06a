#pragma once

#include "analysis/steps.h"
#include "analysis/workload.h"

namespace hotstep {

// Runtime calls before the second step that are far too long for their job: the driver or a library starting up.
[[nodiscard]] HostSpans find_start_up(const Trace& trace, const Landmarks& marks, const Loop& loop,
                                      const WorkloadMeter& meter);

}  // namespace hotstep
