// The fix for each pattern of sync, whether a trace or an audit showed it.
#pragma once

#include <string_view>

#include "model/audit.h"

namespace hotstep {

inline constexpr std::string_view kCacheFix =
    "A cache that decides from the data must read it. A cache with a fixed schedule, such as "
    "PyramidAttentionBroadcast or FasterCache, needs no sync.";

[[nodiscard]] std::string_view fix_for(SyncPattern pattern);

// aten::index adds nothing to a list that names aten::index_put_.
inline void add_operator(std::vector<std::string_view>& ops, std::string_view op) {
  if (std::ranges::none_of(ops, [&](std::string_view named) { return contains(named, op); })) ops.push_back(op);
}

}  // namespace hotstep
