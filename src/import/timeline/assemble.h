#pragma once

#include "import/kineto/metadata.h"
#include "import/kineto/reader.h"
#include "import/timeline/rows.h"

namespace hotstep::kineto {

// Turns rows in file order into the sorted, linked and plausible tables of a trace.
[[nodiscard]] Trace assemble(Rows rows, const Metadata& metadata, bool cut_short, const ReadOptions& options);

}  // namespace hotstep::kineto
