#pragma once

#include <string_view>

#include "model/trace.h"

namespace hotstep::timeline {

// Marks the trace, once, if the recorder asked for the work of a `device` that can be traced and none came.
void note_failed_tracing(Trace& trace, std::string_view device, std::string_view profiler_said = {});

}  // namespace hotstep::timeline
