// Nests and measures events exactly as torch.profiler does, quirks included. No other view may use these figures.
#pragma once

#include "model/trace.h"

namespace hotstep::table {

// Microseconds in doubles: exact arithmetic would change last digits.
struct Measured {
  const LoggedEvent* event = nullptr;   // Null for an allocation that no span holds.
  const LoggedEvent* launch = nullptr;  // For device work, the call that launched it.
  Nanos time = 0;
  StringId name = kNone<StringId>;  // In `TorchTree::names`.
  double cpu_total = 0;
  double self_cpu = 0;
  double device_total = 0;
  double self_device = 0;
  std::array<std::int64_t, 2> memory{};  // On the host, and on the device.
  std::array<std::int64_t, 2> self_memory{};
  bool is_async = false;
};

struct TorchTree {
  StringPool names;
  std::vector<Measured> events;  // In torch's order.
};

// The trace must have its log.
[[nodiscard]] TorchTree build_torch_tree(const Trace& trace, TorchVersion version);

}  // namespace hotstep::table
