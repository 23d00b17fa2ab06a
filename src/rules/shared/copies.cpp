#include "rules/shared/copies.h"

namespace hotstep {

// Only the site counts: an offloading hook wraps the whole forward pass, and so is on the stack of all its work.
bool is_offloading(const Analysis& analysis, const Call& call) {
  const Trace& trace = analysis.trace;
  const Place place = analysis.locator.place_at(call.thread, call.start);
  if (!known(place.frame)) return trace.is(place.label, Tag::kOffloading);
  if (trace.is(place.frame, Tag::kOffloading)) return true;
  // A module's own to() may stand between the hook and the copy.
  const SpanId caller = trace.frames.nearest(trace.frames.innermost_at(call.thread, call.start), [&](StringId name) {
    return trace.names[name].editable && !trace.is(name, Tag::kMovesModule);
  });
  return known(caller) && trace.is(trace.frames.name[caller], Tag::kOffloadHook);
}

}  // namespace hotstep
