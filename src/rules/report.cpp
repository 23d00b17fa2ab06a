#include "rules/report.h"

#include <fmt/format.h>

#include "base/stats.h"
#include "base/threads.h"
#include "rules/operator_profile.h"

namespace hotstep {
namespace {

// Each price is a replay of the whole run, so a bound keeps the report linear in the trace.
constexpr std::size_t kMostPriced = 256;

Findings run_rules(const Analysis& analysis, const Verdict& verdict, const replay::CriticalPath* path) {
  Findings findings;
  for (const Rule* rule : all_rules()) {
    if (rule->find == nullptr) continue;
    for (Finding& finding : rule->find({analysis.trace, analysis, verdict, path, findings})) {
      finding.rule = rule->id;
      finding.wall = analysis.trace.wall;
      finding.site = site_of(analysis.trace, finding.place);
      finding.label = analysis.trace.text(finding.place.label);
      findings.push_back(std::move(finding));
    }
  }
  if (!analysis.has_device() && !analysis.trace.cut_short)
    std::ranges::move(find_all(&Rule::find_in_profile, profile_of(analysis)), std::back_inserter(findings));
  std::ranges::stable_sort(findings, std::greater{}, &Finding::observed);
  return findings;
}

void withhold_prices(Findings& findings, std::size_t keep, const std::string& reason) {
  for (Finding& finding : findings) {
    if (finding.edits.empty()) continue;
    if (keep > 0) {
      --keep;
    } else {
      finding.edits.clear();
      finding.unpriced = reason;
      finding.severity = Severity::kLow;
    }
  }
}

// Time observed is only a ceiling on a saving, so a finding with no price cannot be high.
Severity severity_of(const Finding& finding, Nanos wall) {
  if (!finding.prediction)
    return percent(finding.observed, wall) >= 10 && !finding.by_design ? Severity::kMedium : Severity::kLow;
  const double share = percent(finding.prediction->saving, wall);
  const bool is_doubtful =
      percent(finding.prediction->saving, finding.prediction->wall) < finding.prediction->unexplained_pct;
  if (share >= 10 && !is_doubtful) return Severity::kHigh;
  return share >= 2 ? Severity::kMedium : Severity::kLow;
}

void rank(Findings& findings, Nanos wall) {
  std::erase_if(findings, [&](const Finding& finding) {
    const Nanos at_most = finding.prediction ? finding.prediction->saving : finding.observed;
    return finding.least_saving_pct > 0 && percent(at_most, wall) < finding.least_saving_pct;
  });
  for (Finding& finding : findings) finding.severity = finding.severity.value_or(severity_of(finding, wall));
  sort_findings(findings);
}

void add_edits(replay::Edits& all, const Finding& finding) {
  if (!finding.prediction || finding.prediction->saving < 0) return;
  for (const replay::Edit& edit : finding.edits) {
    if (std::ranges::count(all, edit) == 0) all.push_back(edit);
  }
}

// Findings that are one cause are reported once, by the narrower rule.
void drop_swept_up(Findings& findings, const replay::Model& model, unsigned threads) {
  if (std::ranges::none_of(findings, &Finding::sweeping)) return;
  replay::Edits narrow;
  Nanos largest = 0;
  for (const Finding& finding : findings) {
    if (finding.sweeping || !finding.prediction) continue;
    add_edits(narrow, finding);
    largest = std::max(largest, finding.prediction->saving);
  }
  // The first trial is the narrow edits alone, and each other adds one finding's.
  std::vector<std::pair<Finding*, replay::Edits>> trials{{nullptr, narrow}};
  for (Finding& finding : findings) {
    if (finding.sweeping && finding.prediction && 2 * largest >= finding.prediction->saving)
      add_edits(trials.emplace_back(&finding, narrow).second, finding);
  }
  if (trials.size() == 1) return;
  std::vector<Nanos> savings(trials.size());
  parallel_for(trials.size(), threads, [&](std::size_t at) { savings[at] = model.predict(trials[at].second).saving; });
  for (std::size_t at = trials.size() - 1; at > 0; --at) {
    if (4 * (savings[at] - savings.front()) < trials[at].first->prediction->saving)
      findings.erase(findings.begin() + (trials[at].first - findings.data()));
  }
}

void price(Report& report, const replay::Model& model, unsigned threads) {
  withhold_prices(report.findings, kMostPriced,
                  fmt::format("only the {} findings with the most time are priced", kMostPriced));
  ReplaySummary& summary = *report.replay;

  parallel_for(report.findings.size(), threads, [&](std::size_t at) {
    Finding& finding = report.findings[at];
    if (finding.edits.empty()) return;
    finding.prediction = model.predict(finding.edits);
    if (!model.fidelity().is_poor() && finding.prediction->rests_on_unexplained_delay())
      finding.evidence += " " + doubt_about(*finding.prediction);
  });
  drop_swept_up(report.findings, model, threads);
  rank(report.findings, report.analysis.trace.wall);
  for (const Finding& finding : report.findings) add_edits(summary.all_edits, finding);
  summary.combined = model.predict(summary.all_edits);
}

}  // namespace

Report make_report(const Analysis& analysis, const ReportOptions& options) {
  Report report{analysis, {}, check_health(analysis)};
  if (const std::optional<std::string> obstacle = replay::Model::obstacle(analysis)) {
    report.verdict = judge(analysis);
    report.findings = run_rules(analysis, report.verdict, nullptr);
    withhold_prices(report.findings, 0, *obstacle);
    rank(report.findings, analysis.trace.wall);
    report.verdict.notes.push_back(fmt::format("No savings are predicted, because {}.", *obstacle));
    return report;
  }
  const replay::Model model(analysis);
  report.projection = project(model, options.project_steps);
  ReplaySummary& summary = report.replay.emplace(ReplaySummary{model.fidelity()});
  run_together(options.threads, {[&] { summary.path = model.critical_path({}); },
                                 [&] { summary.device_bound_limit = model.device_bound_limit(); }});
  report.verdict = judge(analysis, summary.fidelity.replayed - summary.device_bound_limit);
  report.findings = run_rules(analysis, report.verdict, &summary.path);
  price(report, model, options.threads);
  std::ranges::copy(replay_caveats(analysis, model.fidelity()), std::back_inserter(report.verdict.notes));
  return report;
}

}  // namespace hotstep
