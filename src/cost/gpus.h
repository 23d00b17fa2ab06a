// What a device can do at best. docs/tables.md gives the sources.
#pragma once

#include "model/trace.h"

namespace hotstep {

// TFLOP/s without sparsity, and TB/s. 0 where the device lacks the type, or the figure is not known.
struct Peak {
  std::string_view name;  // Part of the device's name.
  double fp32 = 0;
  double tf32 = 0;
  double fp16 = 0;
  double fp8 = 0;
  double bandwidth = 0;
};

[[nodiscard]] Peak peak_of(std::string_view device_name);

// How fast data crosses between pinned host memory and the device.
struct LinkRate {
  double gigabytes_per_second = 0;
  bool is_measured = false;  // From this trace's own pinned copies, and not assumed from the device's name.
};

[[nodiscard]] LinkRate pinned_rate(const Trace& trace);

}  // namespace hotstep
