#pragma once

#include <string_view>

#include "model/compile_log.h"

namespace hotstep {

// The `compile_profile` section of a manifest in `folder`, which ends with its slash. Absent when there is none.
[[nodiscard]] std::optional<CompileProfile> read_compile_profile(std::string_view object, const std::string& folder);

}  // namespace hotstep
