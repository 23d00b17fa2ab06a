#include "model/work_class.h"

#include <array>

#include "base/text.h"
#include "import/names/kernels.h"

namespace hotstep {

WorkClass class_of_kernel(std::string_view name) {
  using enum WorkClass;
  const std::string text = lowercase(short_kernel_name(name));
  const auto has = [&](Words parts) { return contains_any(text, parts); };
  // Inductor names a kernel after every operator that it borrowed a line from, so only its kind can be trusted.
  if (text.starts_with("triton_poi")) return kElementwise;
  if (starts_with_any(text, {"triton_red", "triton_per"}))
    return has({"norm", "softmax"}) ? kNormalisation : kReduction;
  if (text.starts_with("triton_tem") && !has({"attention", "convolution"})) return kMatmul;
  if (has({"flash", "fmha", "attention", "attn", "sdpa"})) return kAttention;
  if (has({"nchwtonhwc", "nhwctonchw", "transpose", "copy", "memcpy", "memset"})) return kCopy;
  if (has({"norm", "softmax", "bn_fw", "bn_bw", "moments"})) return kNormalisation;
  if (has({"fprop", "dgrad", "wgrad", "igemm", "winograd", "scudnn", "im2col", "im2d2col"}) ||
      (has({"conv"}) && !has({"convert"})))
    return kConvolution;
  if (has({"gemm", "gemv", "cijk", "nvjet", "matmul", "addmm", "cutlass", "_mm", "bmm_", "wvsplitk"})) return kMatmul;
  if (has({"reduce", "scan", "sort", "topk"})) return kReduction;
  return has({"elementwise", "multi_tensor_apply", "silu", "gelu", "rotary"}) ? kElementwise : kOther;
}

std::string_view name_of(WorkClass kind) {
  constexpr std::array kNames{"matmul",    "convolution", "attention",     "normalisation", "elementwise",
                              "reduction", "copy",        "communication", "other"};
  return kNames.at(static_cast<std::size_t>(kind));
}

}  // namespace hotstep
