// Most traces name only the function that a sync was made in. An audit of the same work knows the line.
#pragma once

#include <span>

#include "analysis/place.h"
#include "model/audit.h"

namespace hotstep {

struct PlacedSync {
  Place place;
  StringId op = kNone<StringId>;
};

// `syncs` are in the order in which they happened. Where the audit leaves a choice, the place stays as it is.
void add_exact_lines(const Trace& trace, const Audit& audit, std::span<PlacedSync> syncs);

}  // namespace hotstep
