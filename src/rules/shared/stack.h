// Questions about the Python stack that several rules ask.
#pragma once

#include "analysis/analysis.h"

namespace hotstep {

// Whether `call` is made while weights or activations are moved to save memory.
[[nodiscard]] bool is_offloading(const Analysis& analysis, const Call& call);

// The built-in that Python was in, such as "tensor" or "item". Empty without stacks.
[[nodiscard]] std::string_view builtin_at(const Trace& trace, const Call& call);

inline constexpr std::string_view kOffloadingFix =
    "Hide it with enable_group_offload(use_stream=True, record_stream=True), or offload whole models with "
    "enable_model_cpu_offload(). Quantised weights may need no offloading at all.";

}  // namespace hotstep
