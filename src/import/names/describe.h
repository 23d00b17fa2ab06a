// Reads what the profiler packs into a name.
#pragma once

#include "model/trace.h"

namespace hotstep::kineto {

// Describes every string of the pool, adding the grouping names that it lacks.
[[nodiscard]] Column<StringId, NameInfo> describe_names(StringPool& strings);

// The innermost editable frame of a `Call stack` argument, or an empty view.
[[nodiscard]] std::string_view site_in_call_stack(std::string_view stack);

}  // namespace hotstep::kineto
