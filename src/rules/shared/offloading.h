// What the rules on syncs and copies share about offloading.
#pragma once

#include "analysis/analysis.h"

namespace hotstep {

// Whether `call` is made while weights or activations are moved to save memory.
[[nodiscard]] bool is_offloading(const Analysis& analysis, const Call& call);

inline constexpr std::string_view kOffloadingFix =
    "Hide it with enable_group_offload(use_stream=True, record_stream=True), or offload whole models with "
    "enable_model_cpu_offload(). Quantised weights may need no offloading at all.";

}  // namespace hotstep
