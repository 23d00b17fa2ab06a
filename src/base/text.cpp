#include "base/text.h"

#include <fmt/format.h>

#include <array>
#include <cstdint>

namespace hotstep {
namespace {

bool starts_character(char c) { return (static_cast<unsigned char>(c) & 0xC0U) != 0x80; }

}  // namespace

std::size_t width_of(std::string_view text) {
  return static_cast<std::size_t>(std::ranges::count_if(text, starts_character));
}

std::string shorten(std::string_view text, std::size_t width) {
  if (width_of(text) <= width) return std::string(text);
  std::size_t head = (width - 3) * 3 / 4;
  std::size_t tail = text.size() - (width - 3 - head);
  while (head > 0 && !starts_character(text[head])) --head;
  while (tail < text.size() && !starts_character(text[tail])) ++tail;
  return std::string(text.substr(0, head)) + "..." + std::string(text.substr(tail));
}

std::string lowercase(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

CodePoint first_code_point(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return {lead, 1, true};
  const std::size_t bytes = 2 + static_cast<std::size_t>(lead >= 0xE0) + static_cast<std::size_t>(lead >= 0xF0);
  if (lead < 0xC2 || lead > 0xF4 || text.size() < bytes) return {};
  char32_t value = lead & (0x7FU >> bytes);
  for (const char c : text.substr(1, bytes - 1)) {
    const auto next = static_cast<unsigned char>(c);
    if ((next & 0xC0U) != 0x80) return {};
    value = value << 6 | (next & 0x3FU);
  }
  constexpr std::array<char32_t, 5> kSmallest{0, 0, 0x80, 0x800, 0x10000};
  if (value < kSmallest.at(bytes) || value > 0x10FFFF || is_high_surrogate(value) || is_low_surrogate(value)) return {};
  return {value, bytes, true};
}

void append_utf8(std::string& out, char32_t value) {
  if (is_high_surrogate(value) || is_low_surrogate(value)) value = kReplacementCharacter;
  if (value < 0x80) {
    out += static_cast<char>(value);
    return;
  }
  const unsigned trailing = 1 + static_cast<unsigned>(value >= 0x800) + static_cast<unsigned>(value >= 0x10000);
  out += static_cast<char>((0xFF80U >> trailing) | (value >> (6 * trailing)));
  for (unsigned left = trailing; left > 0; --left) out += static_cast<char>(0x80U | (value >> (6 * left - 6) & 0x3FU));
}

std::string printable(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const CodePoint next = first_code_point(text);
    const auto number = static_cast<std::uint32_t>(next.value);
    if (!steers_terminal(next.value)) {
      append_utf8(out, next.value);
    } else {
      out += number < 0x100 ? fmt::format("\\x{:02x}", number) : fmt::format("\\u{:04x}", number);
    }
    text.remove_prefix(next.bytes);
  }
  return out;
}

}  // namespace hotstep
