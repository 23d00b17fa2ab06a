#pragma once

#include "import/timeline/rows.h"

namespace hotstep::kineto {

// Device work stamped up to this long before its launch is left where it is.
inline constexpr Nanos kHarmlessSkew = 20 * kMicrosecond;

// Moves all device work later when its clock runs behind the host's as a whole, and otherwise marks early work.
void align_device_clock(Rows& rows);

// Sets `early` on just the operations that are well ahead of their launch, to be moved once the streams are known.
void mark_early_work(Rows& rows);

}  // namespace hotstep::kineto
