#include "rules/shared/compile_advice.h"

namespace hotstep::rules {
namespace {

Findings find_recompile(const CompileAnalysis& analysis) { return recompile_findings(analysis, false); }

}  // namespace

extern const Rule kRecompile{
    .id = "recompile",
    .what = "A function was compiled again because a guard failed on a type, a layout, a mode or a Python value.",
    .why =
        "Each variant is a whole compile, and every later call checks the guards of each. After eight, the function "
        "runs eagerly.",
    .fix = "Keep what the guard checks the same from call to call. The finding gives the guard, and the fix for it.",
    .silent = "Guards on sizes, which are static-shapes' to report.",
    .find_in_compile = find_recompile,
    .needs = Need::kRecompiles,
};

}  // namespace hotstep::rules
