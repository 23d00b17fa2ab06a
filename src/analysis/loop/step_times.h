// What each step cost.
#pragma once

#include "analysis/device/workload.h"
#include "analysis/loop/steps.h"

namespace hotstep {

struct StepTime {
  Workload load;
  // How much longer the run became: from when all earlier work was done to when the step's own was. The host's
  // time alone misleads, since a host can queue a whole step in a fraction of the time that it takes to run.
  Nanos wall = 0;
  Nanos done = 0;  // The end of that time.
};

struct StepTimes {
  std::vector<StepTime> each;
  StepTime typical;  // Medians, without a first step that differs.
  Workload total;
  Nanos total_wall = 0;
  bool first_differs = false;
  // The steps whose mean is a steady step: the median one or, where unlike steps recur, as with a log in every third,
  // all of them. The first of a loop waits for set-up, and is left out.
  std::vector<std::size_t> steady;
};

[[nodiscard]] StepTimes measure_steps(const Trace& trace, const Loop& loop, const WorkloadMeter& meter);

}  // namespace hotstep
