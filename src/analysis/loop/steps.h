// Finds the iterations of the main loop.
#pragma once

#include <optional>
#include <string>

#include "analysis/device/submissions.h"
#include "analysis/loop/landmarks.h"

namespace hotstep {

enum class StepSource : std::uint8_t {
  kNone,
  kMarker,
  kSchedulerLabel,
  kSchedulerFrames,
  kProfilerSteps,
  kOptimizer,
  kGenerate,
  kPattern
};
[[nodiscard]] inline std::string_view name_of(StepSource source) {
  return name_among(source, {"none", "marker", "scheduler-annotation", "scheduler-frames", "profiler-step",
                             "optimizer-step", "generate-step", "pattern"});
}

struct Iteration : Interval {
  std::size_t loop = 0;  // Several pipeline calls make several loops.
};

struct Loop {
  StepSource source = StepSource::kNone;
  StringId evidence = kNone<StringId>;  // The name that the steps were found by.
  ThreadId thread = kNone<ThreadId>;
  std::vector<Iteration> steps;  // On the host's clock; disjoint and in order.

  [[nodiscard]] std::optional<std::size_t> step_at(Nanos time) const;
  [[nodiscard]] HostSpans spans() const;  // The steps, with no name.
  [[nodiscard]] bool is_denoising() const {
    return source == StepSource::kSchedulerLabel || source == StepSource::kSchedulerFrames;
  }
  [[nodiscard]] std::size_t calls() const { return steps.empty() ? 0 : steps.back().loop + 1; }
};

// `marker`, unless empty, is part of the name of a span that occurs once in each step.
[[nodiscard]] Loop find_loop(const Trace& trace, const Locator& locator, const Submissions& submissions,
                             const Landmarks& marks, const std::string& marker);

}  // namespace hotstep
