#include "replay/edit.h"

#include <fmt/format.h>

#include <cstdlib>

#include "base/error.h"
#include "base/text.h"

namespace hotstep::replay {
namespace {

bool has_factor(Edit::Kind kind) {
  return kind == Edit::Kind::kHostSpeedup || kind == Edit::Kind::kDeviceSpeedup ||
         kind == Edit::Kind::kDeviceSpeedupId || kind == Edit::Kind::kPinCopyId;
}

}  // namespace

std::string_view flag_of(Edit::Kind kind) {
  switch (kind) {
    case Edit::Kind::kDropSync: return "--drop-sync";
    case Edit::Kind::kDropSyncId: return "--drop-sync-id";
    case Edit::Kind::kDropHostId: return "--drop-host-id";
    case Edit::Kind::kHostSpeedup: return "--host-speedup";
    case Edit::Kind::kDeviceSpeedup: return "--device-speedup";
    case Edit::Kind::kDeviceSpeedupId: return "--device-speedup-id";
    case Edit::Kind::kPinCopyId: return "--pin-copy-id";
    case Edit::Kind::kGraph: break;
  }
  return "--graph";
}

Edit::Kind kind_of_flag(std::string_view flag) {
  for (int at = 0; at <= static_cast<int>(Edit::Kind::kGraph); ++at) {
    if (flag_of(static_cast<Edit::Kind>(at)) == flag) return static_cast<Edit::Kind>(at);
  }
  throw Error(fmt::format("'{}' is no edit", flag));
}

Edit parse_edit(Edit::Kind kind, const std::string& value) {
  if (value.empty()) throw Error(fmt::format("{} needs a value that is not empty", flag_of(kind)));
  if (!has_factor(kind)) return {kind, value};
  const std::size_t equals = value.rfind('=');
  const std::string number = equals == kNotFound ? "" : value.substr(equals + 1);
  char* end = nullptr;
  const double factor = std::strtod(number.c_str(), &end);
  const bool in_range = factor >= kSmallestFactor;
  if (equals == 0 || *end != '\0' || !in_range) {
    throw Error(fmt::format("{} '{}' must have the form TEXT=F, where F is a number of at least {}, or inf",
                            flag_of(kind), value, kSmallestFactor));
  }
  return {kind, value.substr(0, equals), factor};
}

std::vector<std::string> as_arguments(const Edits& edits) {
  std::vector<std::string> words;
  for (const Edit& edit : edits) {
    words.emplace_back(flag_of(edit.kind));
    words.push_back(has_factor(edit.kind) ? fmt::format("{}={}", edit.text, edit.factor) : edit.text);
  }
  return words;
}

}  // namespace hotstep::replay
