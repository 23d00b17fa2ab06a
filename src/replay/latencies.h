// The small delays between events, estimated from the trace itself.
#pragma once

#include "analysis/analysis.h"

namespace hotstep::replay {

// A delay this much above its estimate has a cause other than jitter.
inline constexpr Nanos kJitter = 20 * kMicrosecond;
inline constexpr Nanos kLongestLatency = 200 * kMicrosecond;  // Anything longer is a wait for something.

struct Latencies {
  Nanos launch = 0;                      // From a launch's return to its start, on an idle stream.
  Column<DeviceOpId, std::int32_t> gap;  // Before an operation that was queued behind another.

  Nanos wake_from_sync = 0;  // From the end of the awaited work to the call's return.
  Nanos wake_from_copy = 0;
  Nanos wake_from_full_queue = 0;
  Nanos graph_cost_per_node = 0;  // On the host.
};

[[nodiscard]] Latencies estimate_latencies(const Analysis& analysis);

// The mean without the samples that jitter cannot explain. A median would be biased: thousands of these add up.
[[nodiscard]] Nanos usual_delay(const std::vector<Nanos>& samples, Nanos fallback);

}  // namespace hotstep::replay
