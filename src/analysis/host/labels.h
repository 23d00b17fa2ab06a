// The user's record_function labels as a tree.
#pragma once

#include "analysis/place.h"

namespace hotstep {

struct LabelNode {
  StringId name = kNone<StringId>;
  std::size_t depth = 0;
  std::size_t calls = 0;
  Nanos total = 0;
  Nanos own = 0;
  Nanos device = 0;  // The summed durations of the work launched inside it.
};

// In depth-first order, the longest sibling first. Calls with the same path of names are one node.
[[nodiscard]] std::vector<LabelNode> build_label_tree(const Trace& trace, const Locator& locator);

}  // namespace hotstep
