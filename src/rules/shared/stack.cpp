#include "rules/shared/stack.h"

#include "base/text.h"

namespace hotstep {

// Only the site counts: an offloading hook wraps the whole forward pass, and so is on the stack of all its work.
bool is_offloading(const Analysis& analysis, const Call& call) {
  const Trace& trace = analysis.trace;
  const Place place = analysis.locator.place_at(call.thread, call.start);
  if (!known(place.frame)) return contains_any(lowercase(trace.text(place.label)), {"offload", "onload"});
  const NameInfo& site = trace.names[place.frame];
  if (contains_any(site.function, {"offload", "onload"}) || contains(site.file, "offload")) return true;
  if (contains_any(site.file, {"accelerate/hooks.py", "accelerate/utils/modeling.py", "comfy/model_management.py"}))
    return true;
  // A module's own to() may stand between the hook and the copy.
  const SpanId caller = trace.frames.nearest(trace.frames.innermost_at(call.thread, call.start), [&](StringId name) {
    return trace.names[name].editable && !is_any(trace.names[name].function, {"to", "wrapper"});
  });
  return known(caller) && trace.names[trace.frames.name[caller]].function == "pre_forward";
}

std::string_view builtin_at(const Trace& trace, const Call& call) {
  const SpanId frame = trace.frames.innermost_at(call.thread, call.start);
  if (!known(frame)) return {};
  const NameInfo& name = trace.names[trace.frames.name[frame]];
  return name.kind == FrameKind::kBuiltin ? name.function : std::string_view{};
}

}  // namespace hotstep
