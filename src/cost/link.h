// How fast data crosses between pinned host memory and the device.
#pragma once

#include "model/trace.h"

namespace hotstep {

struct LinkRate {
  double gigabytes_per_second = 0;
  bool is_measured = false;  // From this trace's own pinned copies, and not assumed from the device's name.
};

[[nodiscard]] LinkRate pinned_rate(const Trace& trace);

}  // namespace hotstep
