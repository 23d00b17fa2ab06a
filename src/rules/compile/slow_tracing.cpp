#include "rules/shared/compile_advice.h"

namespace hotstep::rules {
namespace {

constexpr double kLeastSeconds = 5;
constexpr double kLeastTracingPct = 30;

Findings find_slow_tracing(const CompileAnalysis& analysis) {
  const double dynamo = analysis.phase(CompilePhase::kDynamo);
  if (dynamo < kLeastSeconds || percent(dynamo, analysis.total.value_or(0)) < kLeastTracingPct) return {};
  Finding finding = compile_finding(analysis, dynamo);
  finding.title =
      fmt::format("Dynamo's tracing takes {} of the compile", format_percent(percent(dynamo, *analysis.total)));
  const std::vector<TimedCode>& functions = analysis.log.user_functions;
  finding.evidence = fmt::format("That is {}. ", format_seconds(dynamo));
  if (functions.empty()) {
    finding.evidence += "--compile-profile splits it by your own functions.";
  } else {
    finding.site = functions.front().site;
    finding.evidence += fmt::format("The most, {}, is in {}.", format_seconds(functions.front().self.value_or(0)),
                                    functions.front().name);
  }
  return {finding};
}

}  // namespace

extern const Rule kSlowTracing{
    .id = "slow-tracing",
    .what = "Dynamo's own part is 5 s or more, and 30% of the compile.",
    .why = "Dynamo interprets every bytecode of every call, and no cache keeps the result.",
    .fix = "Trace less: compile repeated blocks once, and keep Python loops and bookkeeping out of the compiled code.",
    .silent = "Compiles whose time lies in the backend.",
    .find_in_compile = find_slow_tracing,
    .needs = Need::kTimesByPhase,
};

}  // namespace hotstep::rules
