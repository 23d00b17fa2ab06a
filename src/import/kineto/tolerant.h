// The slow path: goes through a chunk event by event, and writes it again as sound JSON.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "import/faults.h"

namespace hotstep::kineto {

struct MendedChunk {
  std::string json;                    // One array. A hopeless event stands as `null`.
  std::vector<std::uint64_t> offsets;  // Where each of its entries began in the input.
  std::size_t consumed = 0;            // The rest is an unfinished event, or follows the list.
  bool list_ended = false;
};

// `text` starts between two events, at `offset` in the input. `is_last` says that no more text will come.
[[nodiscard]] MendedChunk mend_chunk(std::string_view text, std::uint64_t offset, bool is_last, FaultLog& faults);

}  // namespace hotstep::kineto
