// Orders host spans and nests them.
#pragma once

#include "import/timeline/rows.h"

namespace hotstep::kineto {

// How a span whose end was not recorded is ended.
enum class OpenSpan : std::uint8_t { kEndsWithParent, kEndsAtNextSpan };

// Empties `rows` as it goes, so that the two forms are never whole in memory at once.
template <class Row>
[[nodiscard]] SpanTable build_span_table(std::deque<Row>& rows, std::size_t lanes, Nanos wall, OpenSpan open_span);

}  // namespace hotstep::kineto
