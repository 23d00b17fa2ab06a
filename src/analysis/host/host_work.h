// Finds the code on the main thread that gives the device nothing to do. In a run with no device, that is the code
// that runs no operator, or only those of a deep copy.
#pragma once

#include "analysis/device/workload.h"
#include "analysis/loop/landmarks.h"
#include "analysis/loop/steps.h"

namespace hotstep {

// The calls of one function, label or operator that neither launch nor wait. If `names` is empty, it is instead the
// long stretches between two launches of one function.
struct HostWork {
  std::vector<StringId> names;  // A generator has one for each place at which it resumes.
  Place place;
  std::size_t calls = 0;
  std::vector<Interval> times;  // Without pauses.
  Nanos time = 0;
  Nanos time_in_loop = 0;
  Interval longest;
};

struct HostWorkList {
  std::vector<HostWork> list;  // Longest first.
  IntervalSet pauses;          // No code is blamed for these.
};

// Each stretch is named by its outermost useful span, and counts once.
[[nodiscard]] HostWorkList find_host_work(const Trace& trace, const Locator& locator, const Landmarks& marks,
                                          const Loop& loop, const WorkloadMeter& meter, const HostSpans& start_up);

// A thread that loses its core, or collects garbage, stands still wherever it happens to be.
// Long stretches with no event, outside operators, at points of the program that usually pass at once. They count only
// when they come at changing points, or the recorder saw that the machine was busy.
[[nodiscard]] IntervalSet find_pauses(const Trace& trace, ThreadId thread);

}  // namespace hotstep
