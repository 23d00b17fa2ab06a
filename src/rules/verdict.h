// The short answer: what limits a steady step, and the whole run.
#pragma once

#include <string>
#include <vector>

#include "analysis/profiler/baseline.h"
#include "rules/projection.h"

namespace hotstep {

enum class Bound : std::uint8_t { kDevice, kCommunication, kCopy, kMixed, kHost, kInput, kHostOnly, kUnknown };

// Shares of a stretch of time, in percent.
inline constexpr double kIdleOfDeviceBound = 15;
inline constexpr double kIdleOfHostBound = 30;
inline constexpr double kDominantTransfer = 30;

struct StepVerdict {
  Bound bound = Bound::kUnknown;
  std::string summary;
  Nanos host_idle = 0;  // How long the device waits for the host in that step.
};

struct Verdict {
  Bound bound = Bound::kUnknown;
  std::string summary;
  std::vector<std::string> notes;   // What limits how far the report can be trusted.
  std::optional<StepVerdict> step;  // Absent without steps.
};

[[nodiscard]] Verdict judge(const Baseline& baseline, const std::optional<Projection>& projection);
// `whole` is the bound of the whole run.
[[nodiscard]] std::optional<StepVerdict> judge_steady_step(const Analysis& analysis, Bound whole);

// By the share of the time, in percent, for which the device waits for the host.
[[nodiscard]] Bound by_idle_share(double idle);

// "device-bound", "host-bound", ...
[[nodiscard]] std::string_view name_of(Bound bound);

}  // namespace hotstep
