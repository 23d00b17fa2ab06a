// The short answer: what limits a steady step, and the whole run.
#pragma once

#include <string>
#include <vector>

#include "replay/profiler/baseline.h"
#include "replay/projection.h"
#include "rules/rule.h"

namespace hotstep {

// Shares of a stretch of time, in percent.
inline constexpr double kIdleOfDeviceBound = 15;
inline constexpr double kIdleOfHostBound = 30;
inline constexpr double kDominantTransfer = 30;

[[nodiscard]] Verdict judge(const Baseline& baseline, const std::optional<Projection>& projection);
// `whole` is the bound of the whole run.
[[nodiscard]] std::optional<StepVerdict> judge_steady_step(const Analysis& analysis, Bound whole);

// By the share of the time, in percent, for which the device waits for the host.
[[nodiscard]] Bound by_idle_share(double idle);

// "device-bound", "host-bound", ...
[[nodiscard]] std::string_view name_of(Bound bound);

}  // namespace hotstep
