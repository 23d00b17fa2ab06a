#pragma once

#include "rules/rule.h"

namespace hotstep {

// The same for one fault in two runs, whatever their line numbers, counts and vendors. `with_place` is for runs that
// both have stacks, or both lack them.
[[nodiscard]] std::string key_of(const Finding& finding, bool with_place);

// Without object addresses, hashes, step numbers and the vendor's prefix.
[[nodiscard]] std::string steady_name(std::string_view name);

}  // namespace hotstep
