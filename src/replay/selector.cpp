#include "replay/selector.h"

#include "replay/edit.h"

namespace hotstep::replay {

const Selection& Selector::select(const std::string& text) const {
  std::unique_lock lock(mutex_);
  if (const auto found = known_.find(text); found != known_.end()) return found->second;
  lock.unlock();
  Selection selection{NameSet::containing(analysis_.trace, text)};
  const bool is_special = text.starts_with('@');
  if (is_special) selection.detour = analysis_.detours().named(text);
  selection.spans = selection.detour != nullptr ? selection.detour->spans : spans_for(text, selection.names);
  for (const ClassTime& one : analysis_.efficiency.classes) {
    if (name_of(one.kind) == std::string_view(text).substr(is_special ? 1 : 0)) selection.work_class = one.kind;
  }
  selection.names_device_work = selection.work_class ||
                                (selection.detour != nullptr && !selection.detour->kernels.empty()) ||
                                std::ranges::any_of(analysis_.kernels, std::cref(selection.names), &KernelTotal::name);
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
  // The time outside every phase is left out, since its name is also a class of device work.
  for (const Phases::Segment& segment : analysis_.phases.timeline) {
    if (known(main) && text != kOtherPhase && analysis_.phases.list[segment.phase].name == text)
      spans.push_back({segment, main});
  }
  for (const Call& call : trace.calls) {
    if (names(call.name)) spans.push_back({{call.start, std::max(call.end, call.start + 1)}, call.thread, call.name});
  }
  return outermost(std::move(spans));
}

}  // namespace hotstep::replay
