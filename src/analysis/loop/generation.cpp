#include "analysis/loop/generation.h"

namespace hotstep {

Generation find_generation(const Trace& trace) {
  const NameSet loops(trace, Tag::kGenerateLoop);
  Generation found{find_spans(trace.annotations, loops), find_spans(trace.annotations, {trace, Tag::kGenerateStep})};
  if (!found.model_calls.empty()) return found;
  found.calls = find_spans(trace.frames, loops);
  if (found.calls.empty()) return found;
  const auto collect = [&](const SpanTable& table, const NameSet& names) {
    for (const HostSpan& call : found.calls) {
      for (const SpanId id : table.starting_in(call.thread, call)) {
        if (names(table.name[id])) found.model_calls.push_back({table.interval(id), call.thread, table.name[id]});
      }
    }
  };
  collect(trace.frames, {trace, FrameKind::kModule});
  collect(trace.operators, {trace, Tag::kCompiledRegion});
  found.model_calls = outermost(std::move(found.model_calls));
  return found;
}

}  // namespace hotstep
