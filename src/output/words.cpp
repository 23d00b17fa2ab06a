#include "output/words.h"

namespace hotstep {
namespace {

// `names` follows the order of the enumeration.
template <class Enum>
std::string_view pick(Enum value, std::initializer_list<std::string_view> names) {
  return names.begin()[static_cast<std::size_t>(value)];
}

}  // namespace

std::string_view name_of(Vendor vendor) { return pick(vendor, {"unknown", "cuda", "rocm", "xpu", "gaudi", "mtia"}); }

std::string_view name_of(StepSource source) {
  return pick(source, {"none", "marker", "scheduler-annotation", "scheduler-frames", "profiler-step", "pattern"});
}

std::string_view name_of(IdleCause cause) { return pick(cause, {"host", "queued", "unknown"}); }

std::string_view name_of(CopyDirection direction) {
  return pick(direction, {"unknown", "to-device", "to-host", "on-device"});
}

std::string_view name_of(WorkKind kind) { return pick(kind, {"compute", "communication", "copy", "memset"}); }

}  // namespace hotstep
