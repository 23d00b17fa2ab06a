// What the rules on compile logs share.
#pragma once

#include "analysis/compile/compile_time.h"
#include "rules/rule.h"

namespace hotstep {

// A finding with no saving. It is medium if its time is a large share of the compile.
[[nodiscard]] Finding compile_finding(const CompileAnalysis& analysis, Seconds observed);

struct Advice {
  std::string_view cause;  // As in Finding.
  std::string_view fix;
};

[[nodiscard]] Advice advice_on(const GraphBreak& graph_break);
[[nodiscard]] Advice advice_on_guard(std::string_view guard);
[[nodiscard]] bool guards_size(std::string_view guard);

// One finding for each function, on those of its recompiles whose guard is, or is not, on a size.
[[nodiscard]] Findings recompile_findings(const CompileAnalysis& analysis, bool of_sizes);

}  // namespace hotstep
