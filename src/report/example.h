// One moment of a trace at which a finding can be seen.
#pragma once

#include "report/trace_report.h"

namespace hotstep {

[[nodiscard]] HostSpan example_of(const Baseline& baseline, const Finding& finding);

// The labels, frames and operators that hold all of `span`, outermost first.
[[nodiscard]] std::vector<StringId> stack_around(const Trace& trace, const HostSpan& span);

}  // namespace hotstep
