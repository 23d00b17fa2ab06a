// Rewrites one broken JSON object as a sound one.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "import/faults.h"

namespace hotstep::json {

using KeyTest = bool (*)(std::string_view key);

// `text` runs from the object's `{` to its end, whether or not a `}` stands there, and lies at `offset` in the input.
// A broken value is taken to end at the next key that passes `is_member_key`.
void mend_object(std::string_view text, std::uint64_t offset, KeyTest is_member_key, std::string& out,
                 FaultLog& faults);

[[nodiscard]] inline bool any_key(std::string_view /*key*/) { return true; }

}  // namespace hotstep::json
