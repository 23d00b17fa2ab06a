// Decides which launches a CUDA graph could hold.
#pragma once

#include "replay/graph.h"

namespace hotstep::replay {

// Launches in a row that become one graph.
struct Capture {
  std::vector<CallId> launches;
  HostSpan time;  // From the start of the first to the end of the last.
};

struct Captures {
  std::vector<Capture> list;
  std::size_t syncs_between = 0;  // Those that split a span's launches.
};

// A graph holds device work alone. So a span's launches are split wherever the host must still act between them: at a
// sync, data loading, a copy with pageable memory, compiling, and any long stretch of its own work.
[[nodiscard]] Captures find_captures(const Analysis& analysis, const Graph& graph, const HostSpans& spans);

}  // namespace hotstep::replay
