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

Finding profile_finding(const OperatorProfile& profile, Nanos observed, double share) {
  return {.observed = observed,
          .unpriced = profile.is_pasted ? "a table has no timeline to replay"
                                        : "the trace does not show what the fix would leave",
          .severity = share >= kLargeSharePct ? Severity::kMedium : Severity::kLow};
}

std::optional<Nanos> Finding::worth() const {
  if (!prediction) return std::nullopt;
  return (projection ? projection->saving_of(*prediction) : std::nullopt).value_or(prediction->saving);
}

double Finding::worth_pct() const {
  if (prediction) return percent(*worth(), projection && prediction->split ? projection->wall : wall);
  return percent(observed, projection && once_a_call ? projection->wall : wall);
}

void sort_findings(Findings& findings) {
  constexpr double kNextToNothingPct = 0.1;
  const auto tier = [](const Finding& finding) {
    if (finding.severity <= Severity::kMedium) return 0;
    if (finding.prediction && finding.worth_pct() < kNextToNothingPct) return 3;
    return finding.severity == Severity::kLow ? 1 : 2;
  };
  std::ranges::stable_sort(findings, {}, [&](const Finding& finding) {
    return std::tuple(tier(finding), !finding.prediction, -finding.worth().value_or(0), finding.severity,
                      -finding.observed);
  });
}

std::string_view name_of(Severity severity) { return name_among(severity, {"high", "medium", "low", "info"}); }

}  // namespace hotstep
