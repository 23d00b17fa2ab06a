// Quantities as a person reads them, to about three digits.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <string>
#include <string_view>

#include "base/time.h"

namespace hotstep {

[[nodiscard]] std::string format_time(Nanos time);
[[nodiscard]] std::string format_seconds(double seconds);
[[nodiscard]] std::string format_bytes(std::int64_t bytes);
[[nodiscard]] std::string format_percent(double share);
[[nodiscard]] std::string format_count(std::uint64_t count);
// "1 step", "1,200 steps", "2 launches", "3 copies".
[[nodiscard]] std::string counted(std::uint64_t count, std::string_view noun);

}  // namespace hotstep
