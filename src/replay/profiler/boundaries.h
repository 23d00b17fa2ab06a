// Walks one thread's events of every kind together, in order of time.
#pragma once

#include <vector>

#include "model/trace.h"

namespace hotstep::profiler {

// The start or the end of an event. Between two in a row lies a slice of time in which nothing was recorded.
struct Boundary {
  enum class Kind : std::uint8_t { kFrame, kOperator, kLabel, kCall, kMemory };

  Nanos time = 0;
  Kind kind = Kind::kFrame;
  bool opens = false;
  StringId name = kNone<StringId>;
  SpanId span = kNone<SpanId>;  // In the table of its kind.
};

// The boundaries of one table on one thread.
class SpanCursor {
 public:
  SpanCursor(const SpanTable& table, IdRange<SpanId> spans, Boundary::Kind kind)
      : table_(&table), left_(spans), next_{.kind = kind} {
    advance();
  }

  // Its time is kForever after the last.
  [[nodiscard]] const Boundary& next() const { return next_; }

  void advance() {
    const Nanos start = left_.empty() ? kForever : table_->start[*left_.begin()];
    const Nanos end = known(open_) ? table_->end[open_] : kForever;
    next_.opens = start < end;
    next_.time = std::min(start, end);
    if (next_.time == kForever) return;
    next_.span = next_.opens ? id_at<SpanId>(left_.first++) : open_;
    next_.name = table_->name[next_.span];
    open_ = next_.opens ? next_.span : table_->parent[open_];
  }

 private:
  const SpanTable* table_;
  IdRange<SpanId> left_;
  SpanId open_ = kNone<SpanId>;
  Boundary next_;
};

class Boundaries {
 public:
  explicit Boundaries(const Trace& trace);

  // Calls visit(boundary, the slice that it ends). The frames and memory events of a joined trace are left out, since
  // they did not happen in this recording.
  template <class Visit>
  void for_each(ThreadId thread, const Visit& visit) const {
    using Kind = Boundary::Kind;
    SpanCursor frames(trace_.frames, trace_.joined ? IdRange<SpanId>{} : trace_.frames.of_thread[thread], Kind::kFrame);
    SpanCursor operators(trace_.operators, trace_.operators.of_thread[thread], Kind::kOperator);
    const Boundary* other = others_[thread].data();
    Nanos now = std::min({frames.next().time, operators.next().time, other->time});
    const auto pass = [&](const Boundary& boundary) {
      const Interval slice{now, std::max(now, boundary.time)};
      now = slice.end;
      visit(boundary, slice);
    };
    for (;;) {
      const Nanos until = std::min(operators.next().time, other->time);
      for (; frames.next().time < until; frames.advance()) pass(frames.next());
      if (until == kForever) return;
      if (operators.next().time == until) {
        pass(operators.next());
        operators.advance();
      } else {
        pass(*other++);
      }
    }
  }

 private:
  const Trace& trace_;
  Column<ThreadId, std::vector<Boundary>> others_;  // Of labels, calls and memory events. Each list ends at kForever.
};

}  // namespace hotstep::profiler
