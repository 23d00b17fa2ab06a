// How long launched work took to start, and how deep the launch queue ran.
#pragma once

#include <optional>

#include "analysis/device/submissions.h"

namespace hotstep {

struct Spread {
  std::size_t count = 0;
  Nanos median = 0;
  Nanos p95 = 0;
  Nanos max = 0;
};

// A launch that could not return until `release` had ended and made room in the queue.
struct HeldLaunch {
  CallId call;
  DeviceOpId release;
};

struct Launches {
  std::size_t count = 0;
  // From the start of the call to the start of its kernel, on a stream that was idle. Absent under clock skew.
  std::optional<Spread> latency;
  // From the end of the call to the start of its work, on a stream that was busy.
  std::optional<Spread> queued;
  Nanos typical_cost = 0;  // Of one launch call on the host.
  // Launches on the same stream that had not finished when a launch returned.
  std::size_t median_depth = 0;
  std::size_t max_depth = 0;
  std::vector<HeldLaunch> held;  // By call.
  Nanos held_time = 0;
};

[[nodiscard]] Launches measure_launches(const Trace& trace, const Submissions& submissions);

}  // namespace hotstep
