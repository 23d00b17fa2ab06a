// Recognises the token loop of transformers' `generate`, from hotstep's labels or else from frames.
#pragma once

#include "analysis/search.h"

namespace hotstep {

struct Generation {
  HostSpans calls;
  HostSpans model_calls;  // One for each token.
};

[[nodiscard]] Generation find_generation(const Trace& trace);

}  // namespace hotstep
