// Everything that `hotstep whatif` says.
#pragma once

#include "analysis/replay/model.h"

namespace hotstep {

// --project-steps: one call of the loop with another number of steps.
struct Projection {
  std::int64_t steps = 0;
  Nanos wall = 0;  // Without any edit.

  [[nodiscard]] std::optional<Nanos> saving_of(const replay::Prediction& prediction) const {
    return prediction.split ? std::optional(prediction.split->for_steps(steps)) : std::nullopt;
  }
};

struct WhatIf {
  const Analysis& analysis;
  replay::Edits edits;
  replay::Fidelity fidelity;
  replay::Prediction prediction;
  replay::CriticalPath path;  // After the edits.
  std::optional<Projection> projection;
  std::vector<std::string> notes;
};

// `project_steps` is 0 for no projection. Throws Error when the trace cannot answer.
[[nodiscard]] WhatIf make_whatif(const Analysis& analysis, const replay::Edits& edits, std::int64_t project_steps);

[[nodiscard]] std::optional<Projection> project(const replay::Model& model, std::int64_t steps);

[[nodiscard]] std::string doubt_about(const replay::Prediction& prediction);

// What limits the trust in any saving predicted for this trace.
[[nodiscard]] std::vector<std::string> replay_caveats(const Analysis& analysis, const replay::Fidelity& fidelity);

}  // namespace hotstep
