#include "base/units.h"

#include <cmath>

namespace hotstep {
namespace {

std::string three_digits(double value, std::string_view unit) {
  const double size = std::abs(value);
  const int decimals = static_cast<int>(size < 99.95) + static_cast<int>(size < 9.995);
  return fmt::format("{:.{}f} {}", value, decimals, unit);
}

}  // namespace

std::string format_time(std::optional<Nanos> time) {
  if (!time) return "?";
  const auto value = static_cast<double>(*time);
  if (time == 0) return "0";
  if (std::abs(value) >= 999.5e6) return three_digits(value / 1e9, "s");
  if (std::abs(value) >= 999.5e3) return three_digits(value / 1e6, "ms");
  return fmt::format("{:.{}f} us", value / 1e3, std::abs(value) < 99.95e3 ? 1 : 0);
}

std::string format_seconds(std::optional<double> seconds) {
  if (!seconds) return "?";
  const std::optional<Nanos> time = from_seconds(*seconds);
  return time ? format_time(time) : fmt::format("{:.3g} s", *seconds);
}

std::string format_bytes(std::int64_t bytes) {
  auto value = static_cast<double>(bytes);
  if (std::abs(value) < 1024) return fmt::format("{} B", bytes);
  for (const std::string_view unit : {"KiB", "MiB", "GiB"}) {
    value /= 1024;
    if (std::abs(value) < 1024) return three_digits(value, unit);
  }
  return three_digits(value / 1024, "TiB");
}

std::string format_percent(double share) {
  if (share == 0) return "0%";
  if (share > 0 && share < 0.05) return "<0.1%";
  const bool fine = std::abs(share) < 9.95 || (share > 99 && share < 99.95);
  return fmt::format("{:.{}f}%", share, fine ? 1 : 0);
}

std::string format_count(std::uint64_t count) {
  std::string digits = fmt::to_string(count);
  for (std::size_t at = digits.size(); at > 3; at -= 3) digits.insert(at - 3, ",");
  return digits;
}

std::string counted(std::uint64_t count, std::string_view noun) {
  std::string text = fmt::format("{} {}", format_count(count), noun);
  if (count == 1) return text;
  if (noun.ends_with("py") || noun.ends_with("ry")) return text.substr(0, text.size() - 1) + "ies";
  return text + (noun.ends_with("ch") ? "es" : "s");
}

}  // namespace hotstep
