#include "rules/rule.h"

#include <set>

#include "base/stats.h"

namespace hotstep {

double Evidence::share(Nanos time) const { return percent(time, trace.wall); }

Nanos Evidence::observed_by(std::string_view rule) const {
  Nanos total = 0;
  for (const Finding& finding : earlier) total += finding.rule == rule ? finding.observed : 0;
  return total;
}

std::string Evidence::in(const Place& place) const {
  const std::string text = describe(trace, place);
  return text.empty() ? "" : " in " + text;
}

replay::Edits Evidence::edits_for(replay::Edit::Kind kind, const HostSpans& spans) const {
  constexpr std::size_t kMostEdits = 16;
  std::set<StringId> seen;
  replay::Edits edits;
  for (const HostSpan& span : spans) {
    const StringId name = trace.group(span.name);
    if (edits.size() < kMostEdits && seen.insert(name).second)
      edits.push_back({kind, std::string(trace.text(name)), replay::kRemoved});
  }
  return edits;
}

void sort_findings(Findings& findings) {
  std::ranges::stable_sort(findings, {}, [](const Finding& finding) {
    return std::tuple(!finding.prediction, finding.prediction ? -finding.prediction->saving : 0, finding.severity,
                      -finding.observed);
  });
}

std::string_view name_of(Severity severity) {
  switch (severity) {
    case Severity::kHigh: return "high";
    case Severity::kMedium: return "medium";
    case Severity::kLow: return "low";
    case Severity::kInfo: break;
  }
  return "info";
}

}  // namespace hotstep
