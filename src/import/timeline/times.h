// Finds times that cannot be true, and mends them or sets their events aside.
#pragma once

#include "import/timeline/rows.h"

namespace hotstep::kineto {

// Marks a host span whose end is not known. The table builder ends it, once it can see the span's neighbours.
inline constexpr Nanos kOpenEnd = kForever;

// Checks starts and durations, then moves the clock's origin to the earliest span. Returns the host's latest end.
Nanos settle_times(Rows& rows);

}  // namespace hotstep::kineto
