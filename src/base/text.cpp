#include "base/text.h"

#include <fmt/format.h>
#include <utf8proc.h>

#include <array>
#include <cstdint>

namespace hotstep {
namespace {

// A control character is spelled out before it is shown, so it takes room too.
std::size_t columns_of(char32_t value) {
  return steers_terminal(value) ? 1 : static_cast<std::size_t>(utf8proc_charwidth(static_cast<std::int32_t>(value)));
}

}  // namespace

std::size_t width_of(std::string_view text) {
  std::size_t width = 0;
  for_each_code_point(text, [&](char32_t value) { width += columns_of(value); });
  return width;
}

std::size_t bytes_that_fit(std::string_view text, std::size_t width) {
  std::size_t bytes = 0;
  for (std::size_t used = 0; bytes < text.size();) {
    const CodePoint next = first_code_point(text.substr(bytes));
    used += columns_of(next.value);
    if (used > width) break;
    bytes += next.bytes;
  }
  return bytes;
}

std::string shorten(std::string_view text, std::size_t width) {
  const std::size_t whole = width_of(text);
  if (whole <= width) return std::string(text);
  const std::size_t head = (width - 3) * 3 / 4;
  std::string_view tail = text.substr(bytes_that_fit(text, whole - (width - 3 - head)));
  // A wide character can straddle the cut.
  if (width_of(tail) > width - 3 - head) tail.remove_prefix(first_code_point(tail).bytes);
  return fmt::format("{}...{}", text.substr(0, bytes_that_fit(text, head)), tail);
}

std::string lowercase(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

CodePoint first_code_point(std::string_view text) {
  std::int32_t value = 0;
  const auto bytes = utf8proc_iterate(reinterpret_cast<const std::uint8_t*>(text.data()), std::ssize(text), &value);
  return bytes > 0 ? CodePoint{static_cast<char32_t>(value), static_cast<std::size_t>(bytes), true} : CodePoint{};
}

void append_utf8(std::string& out, char32_t value) {
  if (!utf8proc_codepoint_valid(static_cast<std::int32_t>(value))) value = kReplacementCharacter;
  std::array<std::uint8_t, 4> bytes{};
  const auto count = utf8proc_encode_char(static_cast<std::int32_t>(value), bytes.data());
  out.append(reinterpret_cast<const char*>(bytes.data()), static_cast<std::size_t>(count));
}

std::string printable(std::string_view text) {
  std::string out;
  for_each_code_point(text, [&](char32_t value) {
    const auto number = static_cast<std::uint32_t>(value);
    if (!steers_terminal(value)) return append_utf8(out, value);
    out += number < 0x100 ? fmt::format("\\x{:02x}", number) : fmt::format("\\u{:04x}", number);
  });
  return out;
}

}  // namespace hotstep
