#pragma once

#include "analysis/device/workload.h"
#include "analysis/loop/steps.h"

namespace hotstep {

// What a process does once, when it first uses the device or a kernel.
struct StartUp {
  HostSpans slow_calls;    // Other runtime calls before the second step that are far too long for their job.
  HostSpans module_loads;  // The driver loads a kernel's code when it is first launched.

  [[nodiscard]] HostSpans all() const;
};

[[nodiscard]] StartUp find_start_up(const Trace& trace, const Landmarks& marks, const Loop& loop,
                                    const WorkloadMeter& meter, const Launches& launches);

}  // namespace hotstep
