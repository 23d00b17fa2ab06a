// Parses chunks on all threads and stages their rows in file order.
#pragma once

#include "import/kineto/batch.h"
#include "import/kineto/chunks.h"

namespace hotstep::kineto {

struct ListEnd {
  bool closed = false;
  std::uint64_t offset = 0;  // Just past the `]`, or past the last whole event.
  std::string trailer;
};

[[nodiscard]] ListEnd read_events(ChunkCutter& cutter, const ReadOptions& options, Rows& rows);

}  // namespace hotstep::kineto
