// Kinds of device work, by the operator's name or else the kernel's.
#pragma once

#include <cstdint>
#include <string_view>

namespace hotstep {

enum class WorkClass : std::uint8_t {
  kMatmul,
  kConvolution,
  kAttention,
  kNormalisation,
  kElementwise,
  kReduction,
  kCopy,
  kCommunication,
  kOther
};

[[nodiscard]] WorkClass class_of_kernel(std::string_view name);
[[nodiscard]] std::string_view name_of(WorkClass kind);

}  // namespace hotstep
