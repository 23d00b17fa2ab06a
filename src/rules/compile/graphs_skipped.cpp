#include "import/text/lines.h"
#include "rules/shared/compile_advice.h"

namespace hotstep::rules {
namespace {

std::string_view fix_for_skip(std::string_view reason) {
  if (contains_any(reason, {"cpu device", "multiple devices"}))
    return "Move that tensor to the device before the call, or pass it as a Python number.";
  if (contains(reason, "mutated input"))
    return "Do not change an input in place, or mark it with torch._dynamo.mark_static_address.";
  if (contains_any(reason, {"symbolic", "dynamic"}))
    return "Pad inputs to fixed sizes, or turn cudagraph_skip_dynamic_graphs off.";
  return contains(reason, "incompatible op")
             ? "That operator waits for the device. Replace it, or move it out of the compiled code."
             : "";
}

Findings find_graphs_skipped(const CompileAnalysis& analysis) {
  Findings findings;
  for (const auto& [reason, count] : analysis.main.skipped_graphs) {
    Finding& finding = findings.emplace_back(compile_finding(analysis, std::nullopt));
    finding.cause = text::before(reason, " (");  // Then come counts and the names of graph nodes.
    finding.title = "CUDA graphs were skipped: " + reason;
    finding.evidence = fmt::format("{} launched kernel by kernel, though the mode asks for graphs.",
                                   count == 1 ? "1 graph is" : counted(count, "graph") + " are");
    finding.fix = fix_for_skip(reason);
    finding.severity = Severity::kMedium;
  }
  return findings;
}

}  // namespace

extern const Rule kGraphsSkipped{
    .id = "graphs-skipped",
    .what = "Inductor logged that it skipped CUDA graphs. There is one finding for each reason.",
    .why = "The host launches every kernel itself, which is what reduce-overhead was chosen to avoid.",
    .fix =
        "Remove the cause that torch names, or set torch._inductor.config.graph_partition = True to capture the rest.",
    .silent = "Modes that do not ask for graphs.",
    .find_in_compile = find_graphs_skipped,
    .needs = Need::kCompileFrames,
};

}  // namespace hotstep::rules
