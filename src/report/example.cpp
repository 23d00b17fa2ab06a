#include "report/example.h"

#include "base/text.h"

namespace hotstep {
namespace {

std::optional<HostSpan> from_measurements(const Analysis& analysis, const Finding& finding) {
  const Trace& trace = analysis.trace;
  const auto of_call = [&](CallId id, Nanos until) {
    return HostSpan{{trace.calls[id].start, std::max(trace.calls[id].end, until)}, trace.calls[id].thread};
  };
  if (finding.rule == "cold-start") return std::ranges::max(analysis.start_up.all(), {}, &HostSpan::length);
  std::optional<HostSpan> longest;
  for (const Sync& sync : finding.rule.starts_with("sync-") ? analysis.syncs.list : std::vector<Sync>{}) {
    const SyncGroup& group = analysis.syncs.groups[sync.group];
    const bool is_its = group.place == finding.place && group.in_loop == (finding.rule == "sync-in-loop") &&
                        contains(finding.title, trace.text(group.op));
    if (is_its && (!longest || sync.time.length() > longest->length()))
      longest = of_call(sync.first_call, sync.time.end);
  }
  for (const HostWork& code : analysis.host_work().list) {
    if (finding.rule == "host-overhead" && code.place == finding.place && code.time == finding.observed)
      return HostSpan{code.longest, analysis.locator.main_thread()};
  }
  for (const CopyGroup& copies : analysis.copies) {
    if (finding.rule.ends_with("-copy") && copies.place == finding.place && known(copies.first_call))
      return of_call(copies.first_call, 0);
  }
  for (const OperatorRate& rate : analysis.efficiency.operators) {
    if (finding.rule == "slow-operator" && rate.time == finding.observed && !rate.kernels.empty())
      return of_call(trace.device_ops[rate.kernels.front()].launch, 0);
  }
  return longest;
}

HostSpan example_in(const Analysis& analysis, const Finding& finding) {
  const Trace& trace = analysis.trace;
  if (const std::optional<HostSpan> measured = from_measurements(analysis, finding)) return *measured;
  const bool edits_name = !finding.edits.empty() && !flag_of(finding.edits.front().kind).ends_with("-id");
  const std::string_view name =
      edits_name ? finding.edits.front().text
                 : trace.text(known(finding.place.frame) ? finding.place.frame : finding.place.label);
  const HostSpans spans = name.empty() ? HostSpans{} : find_spans(trace, NameSet::containing(trace, name));
  // What happens once is first; of what repeats, one from the middle is typical.
  const bool happens_once = is_any(finding.rule, {"slow-first-step", "compile-in-window"});
  if (!spans.empty()) return happens_once ? std::ranges::max(spans, {}, &HostSpan::length) : spans[spans.size() / 2];
  const std::vector<Iteration>& steps = analysis.loop.steps;
  return {steps.empty() ? Interval{0, trace.wall} : Interval(steps[happens_once ? 0 : steps.size() / 2]),
          analysis.locator.main_thread()};
}

}  // namespace

HostSpan example_of(const Baseline& baseline, const Finding& finding) {
  return baseline.on_recorded_clock(example_in(baseline.analysis(), finding));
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
