// Recognises the parts of a diffusion pipeline or a training loop, from annotations where there are any, else frames.
#pragma once

#include "analysis/place.h"
#include "analysis/search.h"

namespace hotstep {

struct Landmarks {
  HostSpans pipeline_calls;
  HostSpans prompt;
  HostSpans denoiser;
  HostSpans scheduler;
  HostSpans vae;
  HostSpans data_loading;
  HostSpans backward;
  HostSpans optimizer;
  HostSpans compilation;  // Autotuning too.
  HostSpans profiler;     // The profiler starting, stepping and stopping.
  HostSpans profiler_steps;
  HostSpans host_collectives;  // gloo's, on threads of its own. Its caller's wait leaves no event.
  bool scheduler_is_annotated = false;

  [[nodiscard]] auto lists() {
    return std::array{&pipeline_calls, &prompt,          &denoiser,  &scheduler,   &vae,
                      &data_loading,   &backward,        &optimizer, &compilation, &profiler,
                      &profiler_steps, &host_collectives};
  }
  // Whether a new pipeline call begins in `window`.
  [[nodiscard]] bool new_call_in(Interval window) const;
};

[[nodiscard]] Landmarks find_landmarks(const Trace& trace, const Locator& locator);

// Those of `spans`, which are ordered by start, that start in `window`.
[[nodiscard]] std::span<const HostSpan> starting_in(const HostSpans& spans, Interval window);

}  // namespace hotstep
