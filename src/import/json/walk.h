// Looks into small, sound JSON such as metadata. Events take the fast reader.
#pragma once

#include "import/json/scalars.h"
#include "import/json/scan.h"

namespace hotstep::json {

// Calls visit(key, raw value) for each member of a sound object, or visit("", raw item) for an array.
template <class Visit>
void for_each_item(std::string_view container, const Visit& visit) {
  if (!container.starts_with('{') && !container.starts_with('[')) return;
  std::size_t at = 1;
  const auto next_token = [&] {
    const std::size_t from = skip_space(container, at);
    const Scanned scanned = scan_value(container, from);
    at = std::min(container.size(), scanned.sound() ? skip_space(container, scanned.end) + 1 : kNotFound);
    return scanned.sound() ? container.substr(from, scanned.end - from) : std::string_view{};
  };
  while (at < container.size()) {
    const std::string_view key = container.starts_with('{') ? unquote(next_token()) : "";
    if (const std::string_view value = next_token(); !value.empty()) visit(key, value);
  }
}

[[nodiscard]] inline std::vector<std::string_view> items(std::string_view array) {
  std::vector<std::string_view> found;
  for_each_item(array, [&](std::string_view, std::string_view item) { found.push_back(item); });
  return found;
}

[[nodiscard]] inline std::string_view member(std::string_view object, std::string_view wanted) {
  std::string_view found;
  for_each_item(object, [&](std::string_view key, std::string_view value) {
    if (key == wanted) found = value;
  });
  return found;
}

}  // namespace hotstep::json
