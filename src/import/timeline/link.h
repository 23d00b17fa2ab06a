// Builds the tables of calls and device operations, and joins them by correlation id.
#pragma once

#include "import/kineto/metadata.h"
#include "import/timeline/rows.h"

namespace hotstep::kineto {

// Calls that the profiler put on a thread of their own go to the thread of the operator that made them.
void move_calls_to_their_operators(Rows& rows);

// Fills the trace's calls, devices, streams, device operations and sync hints. Needs `trace.wall`.
void link_device_work(Rows& rows, const Metadata& metadata, Trace& trace);

}  // namespace hotstep::kineto
