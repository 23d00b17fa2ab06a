// Finds a loop that nothing marks, by what repeats.
#pragma once

#include "analysis/device/submissions.h"
#include "analysis/search.h"

namespace hotstep {

struct Pattern {
  std::vector<Interval> iterations;   // Empty when nothing repeats.
  StringId anchor = kNone<StringId>;  // A name that occurs once in each.
  std::size_t work = 0;               // Operators, calls and device operations in a typical one.
};

// The outermost loop that holds at least half of the thread's work, by count or by device time.
[[nodiscard]] Pattern find_pattern(const Trace& trace, const Submissions& submissions, ThreadId thread);

}  // namespace hotstep
