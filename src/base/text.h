// Small string helpers, and UTF-8.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <string>
#include <string_view>

namespace hotstep {

using Words = std::initializer_list<std::string_view>;

inline constexpr std::size_t kNotFound = std::string_view::npos;
inline constexpr char32_t kReplacementCharacter = 0xFFFD;

[[nodiscard]] constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
[[nodiscard]] constexpr bool is_space(char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; }

[[nodiscard]] inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != kNotFound;
}
[[nodiscard]] inline bool contains_any(std::string_view text, Words parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return contains(text, part); });
}
[[nodiscard]] inline bool starts_with_any(std::string_view text, Words prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return text.starts_with(prefix); });
}
[[nodiscard]] inline bool is_any(std::string_view text, Words words) {
  return std::ranges::find(words, text) != words.end();
}

// Each word of `list` has a space on either side.
[[nodiscard]] inline bool has_word(std::string_view list, std::string_view word) {
  return contains(list, " " + std::string(word) + " ");
}

[[nodiscard]] constexpr std::string_view trim(std::string_view text) {
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  return text;
}

// `names` follows the order of the enumeration.
template <class Enum>
[[nodiscard]] std::string_view name_among(Enum value, Words names) {
  return names.begin()[static_cast<std::size_t>(value)];
}

[[nodiscard]] inline std::string_view file_name(std::string_view path) {
  return path.substr(path.find_last_of("/\\") + 1);
}

[[nodiscard]] std::string lowercase(std::string_view text);
[[nodiscard]] inline std::string capitalised(std::string text) {
  if (!text.empty() && text.front() >= 'a' && text.front() <= 'z')
    text.front() = static_cast<char>(text.front() - 'a' + 'A');
  return text;
}

struct CodePoint {
  char32_t value = kReplacementCharacter;
  std::size_t bytes = 1;
  bool valid = false;
};

// The character at the front of `text`, which must not be empty. An invalid byte reads as U+FFFD.
[[nodiscard]] CodePoint first_code_point(std::string_view text);
void append_utf8(std::string& out, char32_t value);

template <class Visit>
void for_each_code_point(std::string_view text, const Visit& visit) {
  for (CodePoint next; !text.empty(); text.remove_prefix(next.bytes)) visit((next = first_code_point(text)).value);
}

[[nodiscard]] constexpr bool is_high_surrogate(char32_t unit) { return unit >= 0xD800 && unit < 0xDC00; }
[[nodiscard]] constexpr bool is_low_surrogate(char32_t unit) { return unit >= 0xDC00 && unit < 0xE000; }
[[nodiscard]] constexpr char32_t join_surrogates(char32_t high, char32_t low) {
  return 0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00);
}

// In a terminal's columns, of which a Chinese character takes two and an accent none.
[[nodiscard]] std::size_t width_of(std::string_view text);
[[nodiscard]] std::size_t bytes_that_fit(std::string_view text, std::size_t width);
// Cuts the middle out, since the end of a name is often what tells it from its neighbours. `width` is at least 3.
[[nodiscard]] std::string shorten(std::string_view text, std::size_t width);

// Controls and direction overrides: characters that a terminal acts on instead of showing.
[[nodiscard]] constexpr bool steers_terminal(char32_t c) {
  return c < 0x20 || (c >= 0x7F && c < 0xA0) || (c >= 0x202A && c <= 0x202E) || (c >= 0x2066 && c <= 0x2069);
}

// Valid UTF-8 in which every character that would steer a terminal is spelled out, as in `\x1b`.
[[nodiscard]] std::string printable(std::string_view text);

}  // namespace hotstep
