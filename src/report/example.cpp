#include "report/trace_report.h"

#include "base/text.h"

namespace hotstep {
namespace {

// The middle span with the name of the finding's edit or place, or else the middle step.
HostSpan typical_span(const Analysis& analysis, const Finding& finding) {
  const Trace& trace = analysis.trace;
  const bool edits_name = !finding.edits.empty() && replay::kind_of(finding.edits.front().flag).selects_by_name();
  const std::string_view name =
      edits_name ? finding.edits.front().text
                 : trace.text(known(finding.place.frame) ? finding.place.frame : finding.place.label);
  const HostSpans spans = name.empty() ? HostSpans{} : find_spans(trace, NameSet::containing(trace, name));
  if (!spans.empty()) return spans[spans.size() / 2];
  const std::vector<Iteration>& steps = analysis.loop.steps;
  return {steps.empty() ? Interval{0, trace.wall} : Interval(steps[steps.size() / 2]), analysis.locator.main_thread()};
}

}  // namespace

HostSpan example_of(const Baseline& baseline, const Finding& finding) {
  return baseline.on_recorded_clock(finding.example ? *finding.example : typical_span(baseline.analysis(), finding));
}

std::vector<StringId> stack_around(const Trace& trace, const HostSpan& span) {
  if (!known(span.thread)) return {};
  HostSpans holders;
  for (const SpanTable* table : trace.span_tables()) {
    for (SpanId id = table->enclosing(span.thread, span); known(id); id = table->parent[id])
      holders.push_back({table->interval(id), span.thread, table->name[id]});
  }
  std::ranges::stable_sort(holders, {}, [](const HostSpan& one) { return std::pair(one.start, -one.end); });
  std::vector<StringId> names;
  std::ranges::transform(holders, std::back_inserter(names), &HostSpan::name);
  return names;
}

}  // namespace hotstep
