#pragma once

#include "rules/rule.h"

namespace hotstep::rules {

// Has the place, the example and the device's time. Its edit makes the detour's kernels `factor` times faster.
[[nodiscard]] Finding finding_on(const Evidence& evidence, const Detour& detour, double factor = replay::kRemoved);
// The same where the fix takes away the host's part too, and its waits.
[[nodiscard]] Finding finding_without(const Evidence& evidence, const Detour& detour);

}  // namespace hotstep::rules
