// The shapes, types and values that an operator was called with.
#pragma once

#include <compare>

#include "base/string_pool.h"

namespace hotstep {

enum class InputsId : std::uint32_t {};  // The first is that of an operator whose inputs were not recorded.
using Shape = std::vector<std::int64_t>;

struct Operand {
  Shape shape;                 // Empty for anything but one tensor.
  int element_bytes = 0;       // 0 for what is no tensor.
  std::vector<double> values;  // Of a scalar or a list of them, with True as 1. Empty when not recorded.
  bool is_real = false;
  bool is_flag = false;
};

// JSON lists as torch writes them, with one entry for each input and no spaces. Output shows these.
struct RecordedInputs {
  StringId dims = kNone<StringId>;  // Such as [[2,3],[]].
  StringId types = kNone<StringId>;
  StringId values = kNone<StringId>;  // Kept only for convolutions and attention.

  auto operator<=>(const RecordedInputs&) const = default;
};

struct OperatorInputs : RecordedInputs {
  std::vector<Operand> operands;
};

}  // namespace hotstep
