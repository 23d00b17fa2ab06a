// What a device can do at best. docs/tables.md gives the sources.
#pragma once

#include <string_view>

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

}  // namespace hotstep
