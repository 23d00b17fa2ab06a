// Time by stack, for flame graphs.
#pragma once

#include "analysis/analysis.h"
#include "analysis/host/nesting.h"

namespace hotstep::views {

// Each time holds its children's.
struct CallNode {
  std::uint32_t parent = 0;
  StringId name = kNone<StringId>;  // None for the root, and for a thread's own node.
  ThreadId thread = kNone<ThreadId>;
  Nanos host = 0;
  Nanos device = 0;  // Of the work launched there.
  Nanos idle = 0;    // For which the device waited on this code.
};

// The root is first, and parents come before children. Numbered modules and addresses count as one name. A device
// operation is a child of the call that launched it.
[[nodiscard]] std::vector<CallNode> build_call_tree(const Analysis& analysis, Frames frames);

// What to show for a name: a module by its class, and a kernel by its short name.
[[nodiscard]] std::string display_name(const Trace& trace, const CallNode& node);

}  // namespace hotstep::views
