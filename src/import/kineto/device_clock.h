#pragma once

#include "import/kineto/rows.h"

namespace hotstep::kineto {

// Device work stamped up to this long before its launch is left where it is.
inline constexpr Nanos kHarmlessSkew = 20 * kMicrosecond;

// Moves all device work later when its clock runs behind the host's as a whole. Any operation that is still well ahead
// of its launch is marked `early`, to be moved alone once the streams are known.
void align_device_clock(StagedRows& rows);

}  // namespace hotstep::kineto
