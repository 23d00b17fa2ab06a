// Holds the inputs that are read whole to --max-memory. What their readers build is estimated before they start.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "io/source.h"

namespace hotstep {

// Each throws Error if the bytes, with all that is made from them, could take more than `limit_mib`.
[[nodiscard]] std::string read_logs_within(Source& source, std::uint64_t limit_mib);
[[nodiscard]] std::string read_json_within(Source& source, std::uint64_t limit_mib);
void require_json_within(std::string_view json, std::uint64_t limit_mib);

}  // namespace hotstep
