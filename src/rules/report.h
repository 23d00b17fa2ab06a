// Everything that `hotstep report` says about one trace.
#pragma once

#include "rules/health.h"
#include "rules/rule.h"
#include "rules/whatif.h"

namespace hotstep {

struct ReplaySummary {
  replay::Fidelity fidelity;
  replay::CriticalPath path;
  replay::Edits all_edits;
  replay::Prediction combined;  // Savings do not add up, so this is one replay with every finding's edits.
  Nanos device_bound_limit = 0;
};

struct Report {
  const Analysis& analysis;
  Verdict verdict;
  std::vector<HealthLine> health;
  Findings findings;                    // By saving; those without one last, by severity.
  std::optional<ReplaySummary> replay;  // Absent when the trace cannot be replayed.
  std::optional<Projection> projection;
};

struct ReportOptions {
  unsigned threads = 1;
  std::int64_t project_steps = 0;
};

[[nodiscard]] Report make_report(const Analysis& analysis, const ReportOptions& options = {});

}  // namespace hotstep
