// Divides the wall time among the parts of a pipeline.
#pragma once

#include <string>

#include "analysis/device/workload.h"
#include "analysis/loop/steps.h"

namespace hotstep {

inline constexpr std::string_view kDenoiserPhase = "denoiser";
inline constexpr std::string_view kSchedulerPhase = "scheduler";
inline constexpr std::string_view kDataLoadingPhase = "data loading";
inline constexpr std::string_view kProfilerPhase = "profiler";
inline constexpr std::string_view kOtherPhase = "other";

// --phase NAME=TEXT
struct PhaseRule {
  std::string name;
  std::string text;
  bool must_match = true;  // Of several ranks, one is enough.
};

struct Phase {
  std::string name;
  HostSpans spans;
  Workload load;     // Of the time that is its own: where phases nest, the inner one takes it.
  Workload in_loop;  // The part of `load` inside steps.
};

struct Phases {
  struct Segment : Interval {
    std::size_t phase;
  };

  std::vector<Phase> list;        // The last is kOtherPhase. Host times add up to the wall time.
  std::vector<Segment> timeline;  // Covers the wall time.

  [[nodiscard]] const Phase* find(std::string_view name) const;
  [[nodiscard]] std::size_t index_at(Nanos time) const;
  // Of the phase that a user asks for, in any case of letters. Throws an Error that lists the phases.
  [[nodiscard]] std::size_t index_named(std::string_view name) const;

  // Calls visit(phase index, piece) for the pieces of `window`.
  template <class Visit>
  void split(Interval window, const Visit& visit) const {
    auto segment = std::ranges::upper_bound(timeline, window.start, {}, &Segment::end);
    for (; segment != timeline.end() && segment->start < window.end; ++segment)
      visit(segment->phase, clip(*segment, window));
  }
};

// A rule replaces the built-in phase of its name, and wins over the others where they overlap.
[[nodiscard]] Phases find_phases(const Trace& trace, const Landmarks& marks, const Loop& loop,
                                 const WorkloadMeter& meter, const std::vector<PhaseRule>& rules);

}  // namespace hotstep
