// Finds spans by name and by place.
#pragma once

#include <string_view>
#include <vector>

#include "model/trace.h"

namespace hotstep {

// A test of names, worked out once for each string so that scanning a table costs one look-up a row.
class NameSet {
 public:
  template <class Test>
  NameSet(const Trace& trace, const Test& test) : members_(trace.names.size()) {
    for (const StringId id : trace.names.ids()) {
      if (test(trace.text(id), trace.names[id])) add(id);
    }
  }
  explicit NameSet(const Trace& trace) : members_(trace.names.size()) {}
  NameSet(const Trace& trace, Tag tag)
      : NameSet(trace, [tag](std::string_view, const NameInfo& name) { return name.tags.has(tag); }) {}
  NameSet(const Trace& trace, FrameKind kind)
      : NameSet(trace, [kind](std::string_view, const NameInfo& name) { return name.kind == kind; }) {}

  // The names that `text` is a part of, with or without their object addresses.
  [[nodiscard]] static NameSet containing(const Trace& trace, std::string_view text);

  void add(StringId id) {
    members_[id] = 1;
    empty_ = false;
  }
  [[nodiscard]] bool operator()(StringId id) const { return members_[id] != 0; }
  [[nodiscard]] bool empty() const { return empty_; }

 private:
  Column<StringId, std::uint8_t> members_;
  bool empty_ = true;
};

struct HostSpan : Interval {
  ThreadId thread = kNone<ThreadId>;
  StringId name = kNone<StringId>;
};
using HostSpans = std::vector<HostSpan>;

// Matching spans that start inside no other match on their thread, by start.
[[nodiscard]] HostSpans find_spans(const SpanTable& table, const NameSet& names);
// The same among annotations, frames and operators together.
[[nodiscard]] HostSpans find_spans(const Trace& trace, const NameSet& names);
// Orders spans by start, and joins each that starts inside another on its thread to that one.
[[nodiscard]] HostSpans outermost(HostSpans spans);
[[nodiscard]] IntervalSet time_of(const HostSpans& spans);

// Operators and runtime calls that start in `window`: a measure of tensor work that needs no clock.
[[nodiscard]] std::size_t work_in(const Trace& trace, ThreadId thread, Interval window);

// What a thread did in `window`, one thing after another: the largest spans and calls that lie wholly inside it.
// Built-ins that run no operator, and runtime calls that only ask something, are left out.
[[nodiscard]] HostSpans sequence_in(const Trace& trace, ThreadId thread, Interval window);

// Throws an Error that says `text` matches no span, and suggests close names.
[[noreturn]] void refuse_unmatched(const Trace& trace, std::string_view flag, std::string_view text);

}  // namespace hotstep
