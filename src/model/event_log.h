// Every event that torch's own table counts, as torch saw it. Only that table reads this, and only it asks for it.
#pragma once

#include <vector>

#include "model/inputs.h"
#include "model/spans.h"

namespace hotstep {

struct TorchVersion {
  int major = 2;
  int minor = 14;

  auto operator<=>(const TorchVersion&) const = default;
};

enum class LoggedKind : std::uint8_t {
  kAnnotation,
  kFrame,
  kOperator,
  kCall,
  kOverhead,
  kOutOfMemory,
  // On the device:
  kWork,  // Kernels, copies, memsets and waits, which count for the operator that launched them.
  kUnattachedWork,
  kGaudiWork,
  kDeviceAnnotation,
};

struct LoggedEvent {
  Nanos start = 0;
  Nanos end = 0;
  StringId name = kNone<StringId>;
  ThreadId thread = kNone<ThreadId>;
  InputsId inputs{};
  LoggedKind kind = LoggedKind::kOperator;
  std::int64_t external_id = 0;  // 0 when absent.
  std::int64_t correlation = 0;

  [[nodiscard]] bool on_host() const { return kind < LoggedKind::kWork; }
};

struct EventLog {
  std::vector<LoggedEvent> events;
  Nanos profiler_start = 0;
  bool profiled_memory = false;
  TorchVersion version;  // A guess, from how the file is laid out.
};

}  // namespace hotstep
