#pragma once

#include "import/kineto/metadata.h"
#include "import/timeline/rows.h"

namespace hotstep::kineto {

// The rows' times must have been settled. A span that never ended is given no length.
[[nodiscard]] EventLog make_log(const Rows& rows, const Metadata& metadata, Nanos host_end);

}  // namespace hotstep::kineto
