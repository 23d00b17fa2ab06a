// Parses runs on all threads and stages their rows in file order.
#pragma once

#include "import/kineto/reader.h"
#include "import/kineto/rows.h"
#include "import/kineto/runs.h"

namespace hotstep::kineto {

struct ListEnd {
  bool closed = false;
  std::uint64_t offset = 0;  // Just past the `]`, or past the last whole event.
  std::string trailer;
};

[[nodiscard]] ListEnd read_events(RunCutter& cutter, const ReadOptions& options, StagedRows& rows);

}  // namespace hotstep::kineto
