// Values of raw JSON tokens. A number may also come in quotes, as some tools re-save it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/time.h"

namespace hotstep::json {

[[nodiscard]] inline std::string_view unquote(std::string_view token) {
  return token.size() >= 2 && token.front() == '"' ? token.substr(1, token.size() - 2) : token;
}

// Decimal microseconds to nanoseconds, never through a double. Saturates at plus or minus kForever.
[[nodiscard]] std::optional<Nanos> to_nanos(std::string_view token);
// Values from 2^63 to 2^64 wrap, so that any two ids stay distinct.
[[nodiscard]] std::optional<std::int64_t> to_integer(std::string_view token);
// Absent unless the whole token is a finite number.
[[nodiscard]] std::optional<double> to_number(std::string_view token);
// The text of a string whose escapes are valid. A lone surrogate becomes U+FFFD.
[[nodiscard]] std::string unescape(std::string_view content);

}  // namespace hotstep::json
