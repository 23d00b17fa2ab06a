// Nests and measures events exactly as torch.profiler does, quirks included. No other view may use these figures.
#pragma once

#include <functional>

#include "model/trace.h"

namespace hotstep::table {

// Microseconds in doubles: exact arithmetic would change last digits.
struct Measured {
  const LoggedEvent* event = nullptr;   // Null for an allocation that no span holds.
  const LoggedEvent* launch = nullptr;  // For device work, the call that launched it.
  Nanos time = 0;
  StringId name = kNone<StringId>;
  bool is_async = false;
  double cpu_total = 0;
  double self_cpu = 0;
  double device_total = 0;
  double self_device = 0;
  std::array<std::int64_t, 2> memory{};  // On the host, and on the device.
  std::array<std::int64_t, 2> self_memory{};
};

using VisitMeasured = std::function<void(const Measured&)>;

// Visits the events in torch's order, with their names in `names`. The trace must have its log.
void measure_as_torch(const Trace& trace, TorchVersion version, StringPool& names, const VisitMeasured& visit);

}  // namespace hotstep::table
