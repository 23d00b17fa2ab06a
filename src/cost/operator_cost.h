// The arithmetic and the memory traffic that an operator cannot avoid, from its inputs' shapes and types.
#pragma once

#include <optional>

#include "model/inputs.h"
#include "model/names.h"

namespace hotstep {

struct Cost {
  double flops = 0;
  double bytes = 0;  // Each input read once, and the output written once.
  int element_bytes = 4;
};

// Absent when the inputs do not settle the cost.
[[nodiscard]] std::optional<Cost> cost_of(std::string_view name, WorkClass kind, const std::vector<Operand>& operands);

}  // namespace hotstep
