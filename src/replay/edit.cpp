#include "replay/edit.h"

#include <fmt/format.h>

#include <cstdlib>

#include "base/error.h"

namespace hotstep::replay {

const EditKind& kind_of(std::string_view flag) {
  const auto found = std::ranges::find_if(all_edit_kinds(), [&](const EditKind& kind) { return kind.flag == flag; });
  if (found == all_edit_kinds().end()) throw Error(fmt::format("'{}' is no edit", flag));
  return *found;
}

Edit parse_edit(std::string_view flag, const std::string& value) {
  const EditKind& kind = kind_of(flag);
  if (value.empty()) throw Error(fmt::format("{} needs a value that is not empty", flag));
  if (!kind.has_factor()) return {kind.flag, value};
  const std::size_t equals = value.rfind('=');
  const std::string number = equals == kNotFound ? "" : value.substr(equals + 1);
  char* end = nullptr;
  const double factor = std::strtod(number.c_str(), &end);
  const bool in_range = factor >= kSmallestFactor;
  if (equals == 0 || *end != '\0' || !in_range) {
    throw Error(fmt::format("{} '{}' must have the form TEXT=F, where F is a number of at least {}, or inf", flag,
                            value, kSmallestFactor));
  }
  return {kind.flag, value.substr(0, equals), factor};
}

std::vector<std::string> as_arguments(const Edits& edits) {
  std::vector<std::string> words;
  for (const Edit& edit : edits) {
    words.emplace_back(edit.flag);
    words.push_back(kind_of(edit.flag).has_factor() ? fmt::format("{}={}", edit.text, edit.factor) : edit.text);
  }
  return words;
}

}  // namespace hotstep::replay
