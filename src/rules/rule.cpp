#include "rules/rule.h"

#include <set>

namespace hotstep {

double Evidence::share(Nanos time) const { return percent(time, trace.wall); }

Nanos Evidence::observed_by(const Rule& rule) const {
  Nanos total = 0;
  for (const Finding& finding : earlier) total += finding.rule == &rule ? finding.observed : 0;
  return total;
}

std::string Evidence::in(const Place& place) const {
  const std::string text = describe(trace, place);
  return text.empty() ? "" : " in " + text;
}

HostSpan Evidence::span_of(CallId call) const { return {trace.calls[call].interval(), trace.calls[call].thread}; }

replay::Edits Evidence::edits_for(std::string_view flag, const HostSpans& spans) const {
  constexpr std::size_t kMostEdits = 16;
  std::set<StringId> seen;
  replay::Edits edits;
  for (const HostSpan& span : spans) {
    const StringId name = trace.group(span.name);
    if (edits.size() < kMostEdits && seen.insert(name).second)
      edits.push_back({flag, std::string(trace.text(name)), replay::kRemoved});
  }
  return edits;
}

Finding Rule::sign(Finding finding) const {
  finding.rule = this;
  finding.cause = steady_cause(finding.cause);
  if (finding.fix.empty()) finding.fix = fix;
  return finding;
}

Finding profile_finding(const OperatorProfile& profile, Nanos observed, double share) {
  return {.observed = observed,
          .unpriced = profile.is_pasted ? "a table has no timeline to replay"
                                        : "the trace does not show what the fix would leave",
          .severity = share >= kLargeSharePct ? Severity::kMedium : Severity::kLow};
}

}  // namespace hotstep
