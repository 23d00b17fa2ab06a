#pragma once

#include "import/timeline/rows.h"

namespace hotstep::kineto {

using namespace timeline;

// The rows of one chunk of events. Its strings are still escaped, and its ids are its own.
struct Batch : RowLists<std::vector> {
  StringPool lists;  // The raw JSON behind RecordedInputs.

  void clear();
  // Batches must come in file order, which makes every id independent of the number of threads.
  void append_to(Rows& rows) const;
};

}  // namespace hotstep::kineto
