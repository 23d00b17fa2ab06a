// The fix for each pattern of sync, whether a trace or an audit showed it.
#pragma once

#include <string_view>

#include "model/audit.h"

namespace hotstep {

inline constexpr std::string_view kCacheFix =
    "A cache that decides from the data must read it. A cache with a fixed schedule, such as "
    "PyramidAttentionBroadcast or FasterCache, needs no sync.";

[[nodiscard]] std::string_view fix_for(SyncPattern pattern);

[[nodiscard]] bool is_step_lookup(std::string_view function);
// `where` holds the file, function or label.
[[nodiscard]] bool is_cache_decision(std::string_view where);

}  // namespace hotstep
