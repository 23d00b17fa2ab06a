// On Python 3.12 the stack tracer looks up the calling line by a scan from the top of the function. So each call costs
// time in proportion to its position, which in the thousands of lines of a compiled model comes to more than the model.
#pragma once

#include <vector>

#include "model/trace.h"

namespace hotstep::profiler {

struct RampCost {
  SpanId frame;
  Nanos before;  // Spent just ahead of the frame's start.
};

// By frame.
[[nodiscard]] std::vector<RampCost> find_ramps(const Trace& trace);

}  // namespace hotstep::profiler
