// Checks device operations against their launches and their streams.
#pragma once

#include "import/timeline/rows.h"

namespace hotstep::kineto {

struct LinkedOp {
  DeviceOp op;
  std::int64_t order = 0;  // Shared by the nodes of one graph launch; 0 where a row is no in-order stream.
};

// Moves operations stamped before their launch, sets aside those that overrun later work, and sorts the rest by start.
void settle_device_times(std::vector<LinkedOp>& ops, Rows& rows, Trace& trace);

}  // namespace hotstep::kineto
