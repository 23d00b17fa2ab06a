// Finds the trace to read in a folder: a run folder that hotstep recorded, or one with a single file.
#pragma once

#include <string>
#include <vector>

#include "model/warning.h"

namespace hotstep {

struct FolderChoice {
  std::string trace;
  std::size_t other_traces = 0;
  std::vector<Warning> warnings;  // What the recorder knew to be missing from it.
};

// In a run folder: the lowest rank's last whole trace. Throws Error when there is no clear choice.
[[nodiscard]] FolderChoice choose_trace(const std::string& folder);

}  // namespace hotstep
