// Everything that one `hotstep report` has to say, on all of its inputs.
#pragma once

#include <deque>

#include "compare/ranks.h"
#include "compare/timing.h"
#include "import/notes.h"
#include "rules/audit.h"
#include "rules/compile_report.h"
#include "rules/operator_profile.h"
#include "rules/report.h"

namespace hotstep {

// Its parts refer to each other, so it stays where it was made.
struct RunResult {
  Recording recording;
  std::optional<Trace> trace;  // A benchmark has none.
  std::optional<Report> report;
  const Analysis* analysis = nullptr;  // The report's.
  std::optional<AuditSummary> audit;
  std::optional<CompileReport> compile;

  // An audit's findings count only where no trace has priced the same syncs.
  [[nodiscard]] bool audit_has_findings() const { return audit && !(analysis && analysis->has_device()); }
  [[nodiscard]] Findings findings() const;

  // How much longer the call took under the profiler than without, in percent.
  [[nodiscard]] std::optional<double> overhead_pct(Nanos profiled) const;
};

// Adds what the run's manifest knows: the time of a call with no profiler, and the usual number of steps.
[[nodiscard]] ReportOptions report_options_for(const Recording& recording, ReportOptions asked);

// An eager and a compiled profile of the same work.
struct ModePair {
  const RunResult* eager;
  const RunResult* compiled;
  std::optional<Change> change;
};

// What one run of --compile-profile cost, and what it gained. A script has no timed calls.
struct CompileOutcome {
  const RunResult* run;
  std::optional<Nanos> first_call;
  std::optional<Nanos> call;
  std::optional<Nanos> eager_call;
  std::optional<Change> change;
};

struct Dossier {
  std::string title;
  std::deque<RunResult> runs;  // Oldest first.

  std::optional<Ranks> ranks;  // Then the lowest rank is the main run.
  Notes notes;
  std::vector<TableReport> tables;
  std::optional<CompileReport> loose_compile;  // From logs that no manifest names.

  // After the runs, since a trace tells a compile log how often its operators ran.
  void set_notes(Notes read);
  RunResult& add_run(Recording recording);
  const Report& add_run(Recording recording, Trace trace, AnalysisOptions options = {},
                        const ReportOptions& asked = {});

  // The newest run with a trace or else the worst audit, whose keys stand at the top of the JSON. Null without either.
  [[nodiscard]] const RunResult* main_run() const;
  // That of loose logs, or else the newest cold one of a run. Null when there is none.
  [[nodiscard]] const CompileReport* main_compile() const;
  // Whether the main ones stand for only some of the runs.
  [[nodiscard]] bool holds_unrelated_runs() const;
  // Of the main run and of every other kind of input.
  [[nodiscard]] Findings findings() const;
  [[nodiscard]] std::vector<CompileOutcome> compile_outcomes() const;
  [[nodiscard]] std::vector<ModePair> mode_pairs() const;
  [[nodiscard]] std::vector<Warning> warnings() const;
};

}  // namespace hotstep
