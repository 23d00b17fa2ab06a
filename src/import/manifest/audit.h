#pragma once

#include <string_view>

#include "model/audit.h"

namespace hotstep {

// The `audit` section of a manifest. Absent when there is none.
[[nodiscard]] std::optional<Audit> read_audit(std::string_view object);

}  // namespace hotstep
