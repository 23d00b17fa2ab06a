// The one-line answer: what limits this run.
#pragma once

#include <string>
#include <vector>

#include "analysis/analysis.h"

namespace hotstep {

enum class Bound : std::uint8_t { kDevice, kCommunication, kCopy, kMixed, kHost, kInput, kHostOnly, kUnknown };

struct Verdict {
  Bound bound = Bound::kUnknown;
  std::string summary;
  std::vector<std::string> notes;  // What limits how far the report can be trusted.
};

// `host_cost` is what an instant host would save, where the replay can tell.
[[nodiscard]] Verdict judge(const Analysis& analysis, Nanos host_cost = 0);

// "device-bound", "host-bound", ...
[[nodiscard]] std::string_view name_of(Bound bound);

}  // namespace hotstep
