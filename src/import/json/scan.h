// Tells sound JSON from unsound, and finds where a sound value ends.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/text.h"

namespace hotstep::json {

enum class Soundness : std::uint8_t { kSound, kUnsound, kUnfinished };

struct Scanned {
  Soundness soundness;
  std::size_t end;  // Just past the value, or where the scan stopped.

  [[nodiscard]] bool sound() const { return soundness == Soundness::kSound; }
};

// Throws past kMaxJsonDepth.
[[nodiscard]] Scanned scan_value(std::string_view text, std::size_t at);

[[nodiscard]] inline std::size_t skip_space(std::string_view text, std::size_t at) {
  while (at < text.size() && is_space(text[at])) ++at;
  return at;
}

// The position of the last character before `at` that is no space, or kNotFound.
[[nodiscard]] inline std::size_t previous_token(std::string_view text, std::size_t at) {
  while (at > 0 && is_space(text[at - 1])) --at;
  return at - 1;
}

[[nodiscard]] inline char char_at(std::string_view text, std::size_t at) { return at < text.size() ? text[at] : '\0'; }

[[nodiscard]] inline bool is_number(std::string_view token) {
  std::size_t at = token.starts_with('-') ? 1 : 0;
  const auto digits = [&] {
    const std::size_t from = at;
    while (at < token.size() && is_digit(token[at])) ++at;
    return at > from;
  };
  if (char_at(token, at) == '0') {
    ++at;
  } else if (!digits()) {
    return false;
  }
  if (char_at(token, at) == '.') {
    ++at;
    if (!digits()) return false;
  }
  if (at == token.size()) return true;
  if (token[at] != 'e' && token[at] != 'E') return false;
  ++at;
  if (char_at(token, at) == '+' || char_at(token, at) == '-') ++at;
  return digits() && at == token.size();
}

[[nodiscard]] inline bool is_bare_scalar(std::string_view token) {
  return is_number(token) || token == "null" || token == "true" || token == "false";
}

// The length of the valid escape at the front of `text`, or 0.
[[nodiscard]] std::size_t escape_length(std::string_view text);

// Whether a string's backslashes are plain characters: one starts no valid escape, or all happen to, in a Windows
// path such as torch\nn\functional.py.
[[nodiscard]] bool has_literal_backslashes(std::string_view content);

struct Key {
  std::string_view name;
  std::size_t value;  // Where its value starts.
};

// A short `"name":` at `at`. Used to find a way through damage, so it asks for less than JSON allows.
[[nodiscard]] std::optional<Key> key_at(std::string_view text, std::size_t at);

}  // namespace hotstep::json
