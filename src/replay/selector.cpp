#include "replay/selector.h"

#include "replay/edit.h"

namespace hotstep::replay {

const Selection& Selector::select(const std::string& text) const {
  std::unique_lock lock(mutex_);
  if (const auto found = known_.find(text); found != known_.end()) return found->second;
  lock.unlock();
  Selection selection{NameSet::containing(analysis_.trace, text)};
  selection.spans = spans_for(text, selection.names);
  selection.names_device_work = std::ranges::any_of(analysis_.kernels, std::cref(selection.names), &KernelTotal::name);
  lock.lock();
  return known_.try_emplace(text, std::move(selection)).first->second;
}

HostSpans Selector::spans_for(std::string_view text, const NameSet& names) const {
  const Trace& trace = analysis_.trace;
  const ThreadId main = analysis_.locator.main_thread();
  if (text == kColdStart) return analysis_.start_up.all();
  if (text == kWholeRun && known(main)) return {{{0, trace.wall}, main}};
  if (text == kEachStep) return analysis_.loop.spans();
  HostSpans spans = find_spans(trace, names);
  for (const Call& call : trace.calls) {
    if (names(call.name)) spans.push_back({{call.start, std::max(call.end, call.start + 1)}, call.thread, call.name});
  }
  return outermost(std::move(spans));
}

}  // namespace hotstep::replay
