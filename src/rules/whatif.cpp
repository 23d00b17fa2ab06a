#include "rules/whatif.h"

#include <fmt/format.h>

#include "base/error.h"
#include "base/stats.h"
#include "base/units.h"

namespace hotstep {

std::optional<Projection> project(const replay::Model& model, std::int64_t steps) {
  if (steps == 0) return std::nullopt;
  if (!model.wall_split()) {
    throw Error("--project-steps needs a loop of at least two steps in the trace; record more, or pass --step-marker");
  }
  if (model.wall_split()->per_step > kForever / 1000 / steps)
    throw Error("--project-steps is too large for steps this long");
  return Projection{steps, model.wall_split()->for_steps(steps)};
}

std::vector<std::string> replay_caveats(const Analysis& analysis, const replay::Fidelity& fidelity) {
  std::vector<std::string> notes;
  if (fidelity.is_poor()) {
    notes.push_back(
        fmt::format("Low confidence in savings: the replay misses the wall time by {}, and {} of it is delay that "
                    "nothing in the trace explains.",
                    format_percent(std::abs(fidelity.wall_error_pct)), format_percent(fidelity.unexplained_pct)));
  }
  if (percent(analysis.device.total.communication, analysis.trace.wall) >= 5) {
    notes.emplace_back("Collectives keep their recorded length, so savings assume that every rank gets the same fix.");
  }
  if (const std::optional<Joined>& joined = analysis.trace.joined) {
    notes.push_back(
        fmt::format("Times are from the light trace, and names from the one with stacks ({} of events match).",
                    format_percent(joined->matched_pct)));
  } else if (!analysis.trace.frames.empty()) {
    notes.emplace_back("with_stack slows Python down, so host times and host-side savings are upper bounds.");
  }
  return notes;
}

std::string doubt_about(const replay::Prediction& prediction) {
  return fmt::format("Low confidence: {} of the predicted time is delay that nothing in the trace explains.",
                     format_percent(prediction.unexplained_pct));
}

WhatIf make_whatif(const Analysis& analysis, const replay::Edits& edits, std::int64_t project_steps) {
  const std::optional<std::string> obstacle = replay::Model::obstacle(analysis);
  if (obstacle && !edits.empty()) throw Error(fmt::format("no saving can be predicted, because {}", *obstacle));
  const replay::Model model(analysis);
  WhatIf result{analysis,
                edits,
                model.fidelity(),
                model.predict(edits),
                model.critical_path(edits),
                project(model, project_steps)};
  result.notes = result.prediction.notes;
  if (!model.fidelity().is_poor() && result.prediction.rests_on_unexplained_delay())
    result.notes.push_back(doubt_about(result.prediction));
  if (obstacle) result.notes.push_back(fmt::format("No edit can be tried, because {}.", *obstacle));
  if (!analysis.has_device() && !obstacle)
    result.notes.emplace_back("No device work was recorded, so this assumes that there was none.");
  std::ranges::copy(replay_caveats(analysis, model.fidelity()), std::back_inserter(result.notes));
  return result;
}

}  // namespace hotstep
