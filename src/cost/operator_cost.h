// The arithmetic and the memory traffic that an operator cannot avoid, from its inputs' shapes and types.
#pragma once

#include <optional>

#include "model/work_class.h"

namespace hotstep {

struct Cost {
  double flops = 0;
  double bytes = 0;  // Each input read once, and the output written once.
  int element_bytes = 4;
};

// Absent for an operator whose cost is not modelled.
[[nodiscard]] std::optional<WorkClass> class_of_operator(std::string_view name);

// Each of the last three is a JSON list, as the trace has it. Absent when they do not settle the cost.
[[nodiscard]] std::optional<Cost> cost_of(std::string_view name, std::string_view dims, std::string_view types,
                                          std::string_view values);

}  // namespace hotstep
