// Quantities as a person reads them, to about three digits.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <functional>
#include <string>
#include <string_view>

#include "base/time.h"

namespace hotstep {

[[nodiscard]] std::string format_time(std::optional<Nanos> time);  // "?" for an unknown one, like the next.
[[nodiscard]] std::string format_seconds(std::optional<double> seconds);
[[nodiscard]] std::string format_bytes(std::int64_t bytes);
[[nodiscard]] std::string format_percent(double share);
[[nodiscard]] std::string format_count(std::uint64_t count);
// "1 step", "1,200 steps", "2 launches", "3 copies".
[[nodiscard]] std::string counted(std::uint64_t count, std::string_view noun);

// "a, b, c", where `text_of` gives each item's text.
template <class Items, class TextOf>
[[nodiscard]] std::string listed(const Items& items, const TextOf& text_of) {
  std::string list;
  for (const auto& item : items) list += fmt::format("{}{}", list.empty() ? "" : ", ", std::invoke(text_of, item));
  return list;
}

}  // namespace hotstep
