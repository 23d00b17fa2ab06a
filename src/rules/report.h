// Everything that `hotstep report` says about one trace.
#pragma once

#include "rules/health.h"
#include "rules/verdict.h"

namespace hotstep {

struct Report {
  const Analysis& analysis;
  Verdict verdict;
  std::vector<HealthLine> health;
};

[[nodiscard]] inline Report make_report(const Analysis& analysis) {
  return {analysis, judge(analysis), check_health(analysis)};
}

}  // namespace hotstep
