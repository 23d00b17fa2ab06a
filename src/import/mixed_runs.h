// A job that runs again on fewer ranks leaves the earlier one's other ranks in the folder.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/warning.h"

namespace hotstep {

// Whether a rank, which may not say how large its own job was, can be of a job of size `world`.
[[nodiscard]] inline bool fits_world(std::int64_t world, std::int64_t rank, std::optional<std::int64_t> own_world) {
  return own_world ? *own_world == world : rank < world;
}

[[nodiscard]] Warning mixed_runs(std::int64_t newest_world, const std::vector<std::string>& left_out);

}  // namespace hotstep
