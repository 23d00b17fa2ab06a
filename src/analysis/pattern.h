// Finds a loop that nothing marks, by what repeats.
#pragma once

#include "analysis/search.h"

namespace hotstep {

struct Pattern {
  std::vector<Interval> iterations;   // Empty when nothing repeats.
  StringId anchor = kNone<StringId>;  // A name that occurs once in each.
};

// The outermost loop that holds at least half of the thread's work.
[[nodiscard]] Pattern find_pattern(const Trace& trace, ThreadId thread);

}  // namespace hotstep
