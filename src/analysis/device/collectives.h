// One rank's collectives, in the order in which they ran.
#pragma once

#include "analysis/analysis.h"

namespace hotstep {

struct Collective : Interval {
  std::string group;  // The process group or, where the trace does not name it, the stream or the backend.
  std::string name;
  std::optional<std::size_t> step;
  bool is_point_to_point = false;
};

// Kernels where there are any. Otherwise the spans of gloo, whose work is on the host.
[[nodiscard]] std::vector<Collective> find_collectives(const Analysis& analysis);

// The time in which gloo worked and no operator ran on the main thread. Absent without gloo.
[[nodiscard]] std::optional<Nanos> exposed_on_host(const Analysis& analysis);

}  // namespace hotstep
