// Everything that `hotstep whatif` says.
#pragma once

#include "replay/profiler/baseline.h"
#include "replay/projection.h"

namespace hotstep {

struct WhatIf {
  const Baseline& baseline;
  replay::Edits edits;
  replay::Prediction prediction;
  replay::CriticalPath path;  // After the edits.
  std::optional<Projection> projection;
  std::vector<std::string> notes;
};

// Throws Error when the trace cannot answer.
[[nodiscard]] WhatIf make_whatif(const Baseline& baseline, const replay::Edits& edits, ProjectedSteps steps = {});

[[nodiscard]] std::string doubt_about(const replay::Prediction& prediction);

// What limits the trust in any saving predicted for this trace.
[[nodiscard]] std::vector<std::string> replay_caveats(const Baseline& baseline);

}  // namespace hotstep
