// When other threads work for the main thread.
#pragma once

#include "analysis/analysis.h"

namespace hotstep::replay {

// A stretch of activity on a thread other than the main one. It starts when the main thread reaches its start.
struct Burst : Interval {
  ThreadId thread = kNone<ThreadId>;
  bool joined = false;  // The main thread does nothing but wait for it, as in backward().
};

// A thread that launches nothing and that nothing waits for has none, and so has no part in the replay.
[[nodiscard]] std::vector<Burst> find_bursts(const Analysis& analysis);

// The last moment at which the main thread did something. A frame that merely stayed open does not count.
[[nodiscard]] Nanos last_activity(const Analysis& analysis);

}  // namespace hotstep::replay
