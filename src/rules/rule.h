// A rule is one file in checks/, one line in registry.cpp, and a test with look-alikes that must stay silent.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "analysis/table/operator_profile.h"
#include "base/stats.h"
#include "base/units.h"
#include "replay/model.h"
#include "replay/projection.h"

namespace hotstep {

enum class Severity : std::uint8_t { kHigh, kMedium, kLow, kInfo };

// A finding that is worth this much of a run, in percent, is high. With no price it is medium.
inline constexpr double kLargeSharePct = 10;

struct Finding {
  std::string title;
  Place place;  // In a trace. Both `site` and `label` are then filled in from it.
  std::optional<SourceLine> site;
  std::string label;
  Nanos observed = 0;
  bool is_timed = true;  // False when the input has no time for it.
  std::string evidence;
  std::string fix;
  replay::Edits edits;   // Take the fault out of the run. Empty when no edit can,
  std::string unpriced;  // and then this says why.
  // Where the price rests on an assumption: the edits for the least favourable case, and that case as a clause.
  replay::Edits cautious_edits;
  std::string cautious_case;
  bool by_design = false;
  bool once_a_call = false;     // With no price to show it: more steps would not add to it.
  bool sweeping = false;        // Its edit removes other causes too, so it is reported only if it adds much to theirs.
  double least_saving_pct = 0;  // A finding that is worth less is not reported.
  // Set by a rule when time is not the measure; otherwise it follows the saving, or the time observed.
  std::optional<Severity> severity;

  // Filled in after the rule has run.
  std::string_view rule;
  std::optional<replay::Prediction> prediction;
  Nanos wall = 0;  // Of the run that priced it.
  std::optional<Projection> projection;
  std::vector<std::int64_t> ranks;  // Those that have it. Its figures are the first one's.

  // Its saving in the run that the user cares about: the projected one, where there is one.
  [[nodiscard]] std::optional<Nanos> worth() const;
  // That as a share of the same run, in percent. Without a price, the share of the time observed.
  [[nodiscard]] double worth_pct() const;
};
using Findings = std::vector<Finding>;

enum class Bound : std::uint8_t { kDevice, kCommunication, kCopy, kMixed, kHost, kInput, kHostOnly, kUnknown };

struct StepVerdict {
  Bound bound = Bound::kUnknown;
  std::string summary;
  Nanos host_idle = 0;  // How long the device waits for the host in that step.
};

struct Verdict {
  Bound bound = Bound::kUnknown;
  std::string summary;
  std::vector<std::string> notes;   // What limits how far the report can be trusted.
  std::optional<StepVerdict> step;  // Absent without steps.
};

// What a rule may look at.
struct Evidence {
  const Trace& trace;
  const Analysis& analysis;  // Of the baseline, like `trace`.
  const Analysis& recorded;
  const Verdict& verdict;
  const replay::Model* model;  // Null when the trace cannot be replayed.
  const Findings& earlier;     // Of the rules before it in the registry, so that one cause gives one finding.

  [[nodiscard]] double share(Nanos time) const;  // Of the wall time, in percent.
  [[nodiscard]] Nanos observed_by(std::string_view rule) const;
  // " in function (file.py:12)", or nothing.
  [[nodiscard]] std::string in(const Place& place) const;
  // An edit for each distinct name among `spans`.
  [[nodiscard]] replay::Edits edits_for(replay::Edit::Kind kind, const HostSpans& spans) const;
};

struct AuditedLines;
struct CompileAnalysis;

// A rule has a function for each kind of input that can show its fault.
struct Rule {
  std::string_view id;
  std::string_view what;
  std::string_view why;
  std::string_view fix;
  std::string_view silent;  // The look-alikes that it does not report.
  Findings (*find)(const Evidence& evidence) = nullptr;
  Findings (*find_in_audit)(const AuditedLines& audit) = nullptr;
  Findings (*find_in_profile)(const OperatorProfile& profile) = nullptr;
  Findings (*find_in_compile)(const CompileAnalysis& analysis) = nullptr;
};

[[nodiscard]] std::span<const Rule* const> all_rules();

// A finding with no saving, whose severity follows `share`.
[[nodiscard]] Finding profile_finding(const OperatorProfile& profile, Nanos observed, double share);

// First those of high or medium severity, then the low ones, then information, and last those that save next to
// nothing. Within each, by worth, and then those without a price.
void sort_findings(Findings& findings);

// The sorted findings of every rule that reads this kind of input.
template <class Input>
[[nodiscard]] Findings find_all(Findings (*Rule::*find)(const Input&), const Input& input) {
  Findings findings;
  for (const Rule* rule : all_rules()) {
    if (rule->*find == nullptr) continue;
    for (Finding& finding : (rule->*find)(input)) findings.emplace_back(std::move(finding)).rule = rule->id;
  }
  sort_findings(findings);
  return findings;
}

[[nodiscard]] std::string_view name_of(Severity severity);

}  // namespace hotstep
