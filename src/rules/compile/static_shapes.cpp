#include "rules/shared/compile_advice.h"

namespace hotstep::rules {
namespace {

Findings find_static_shapes(const CompileAnalysis& analysis) { return recompile_findings(analysis, true); }

}  // namespace

extern const Rule kStaticShapes{
    .id = "static-shapes",
    .what =
        "A function was compiled again because an input changed its size, as with a new resolution or prompt length.",
    .why = "torch compiles for fixed sizes first, and makes a size dynamic only once it has seen it change.",
    .fix =
        "Mark the dimension as dynamic before the first call, or compile with dynamic=True. Kernels for dynamic sizes "
        "can be slower, so measure both.",
    .silent = "Recompiles for any other guard.",
    .find_in_compile = find_static_shapes,
    .needs = Need::kRecompiles,
};

}  // namespace hotstep::rules
