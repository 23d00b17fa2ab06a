// Joins a thread's frames, labels, operators and runtime calls into one strict nesting, for viewers that need that.
#pragma once

#include <functional>

#include "model/trace.h"

namespace hotstep::views {

enum class SpanKind : std::uint8_t { kLabel, kFrame, kOperator, kCall };
enum class Frames : std::uint8_t { kAll, kEditable, kNone };  // Modules count as editable.

struct Nested : Interval {
  StringId name = kNone<StringId>;
  SpanKind kind = SpanKind::kFrame;
  std::uint32_t row = 0;  // In its own table.
};

[[nodiscard]] bool shows_frame(const Trace& trace, Frames frames, StringId name);

// A label begins inside the frames of record_function and outlives them, so those end where it begins. Any other span
// is cut to its parent. `close` is given the span as it ended up.
void visit_nested(const Trace& trace, ThreadId thread, Frames frames, const std::function<void(const Nested&)>& open,
                  const std::function<void(const Nested&)>& close);

// Those with any span or call, the busiest first.
[[nodiscard]] std::vector<ThreadId> host_threads(const Trace& trace);

}  // namespace hotstep::views
