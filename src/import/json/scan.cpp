#include "import/json/scan.h"

#include <fmt/format.h>

#include <cctype>

#include "base/error.h"
#include "import/limits.h"

namespace hotstep::json {
namespace {

class Scanner {
 public:
  Scanner(std::string_view text, std::size_t at) : text_(text), at_(at) {}

  Scanned scan() {
    if (value(0)) return {Soundness::kSound, at_};
    return {at_ >= text_.size() ? Soundness::kUnfinished : Soundness::kUnsound, std::min(at_, text_.size())};
  }

 private:
  char peek() {
    at_ = skip_space(text_, at_);
    return char_at(text_, at_);
  }

  bool take(char wanted) {
    if (peek() != wanted) return false;
    ++at_;
    return true;
  }

  bool value(int depth) {
    if (depth > kMaxJsonDepth) {
      throw Error(fmt::format("its JSON is nested more than {} levels deep, which is past the limit", kMaxJsonDepth));
    }
    if (take('{')) return items('}', [&] { return string() && take(':') && value(depth + 1); });
    if (take('[')) return items(']', [&] { return value(depth + 1); });
    if (peek() == '"') return string();
    const std::size_t from = at_;
    while (at_ < text_.size() && text_[at_] != ',' && text_[at_] != '}' && text_[at_] != ']' && !is_space(text_[at_]))
      ++at_;
    return is_bare_scalar(text_.substr(from, at_ - from));
  }

  template <class Item>
  bool items(char closer, const Item& item) {
    if (take(closer)) return true;
    while (item()) {
      if (!take(',')) return take(closer);
    }
    return false;
  }

  bool string() {
    if (!take('"')) return false;
    const std::size_t from = at_;
    bool escapes = false;
    while (at_ < text_.size() && text_[at_] != '"') {
      const auto byte = static_cast<unsigned char>(text_[at_]);
      if (byte < 0x20) return false;
      if (byte == '\\') {
        escapes = true;
        at_ += 2;
      } else if (byte < 0x80) {
        ++at_;
      } else if (const CodePoint next = first_code_point(text_.substr(at_)); next.valid || text_.size() - at_ < 4) {
        at_ = next.valid ? at_ + next.bytes : text_.size();  // Perhaps cut in mid-character.
      } else {
        return false;
      }
    }
    if (at_ >= text_.size() || (escapes && has_literal_backslashes(text_.substr(from, at_ - from)))) return false;
    ++at_;
    return true;
  }

  std::string_view text_;
  std::size_t at_;
};

bool is_windows_source_path(std::string_view content) {
  const std::size_t suffix = content.find(".py(");
  if (suffix == kNotFound || !is_digit(char_at(content, suffix + 4))) return false;
  const std::string_view path = content.substr(0, suffix);
  return contains(path, "\\") && !contains_any(path, {"/", "\\\\", "\\\"", "\\u", "\\n ", "\\n\\", ": ", "("});
}

}  // namespace

Scanned scan_value(std::string_view text, std::size_t at) { return Scanner(text, at).scan(); }

std::size_t escape_length(std::string_view text) {
  if (text.size() < 2) return 0;
  if (text[1] != 'u') return std::string_view(R"("\/bfnrt)").find(text[1]) == kNotFound ? 0 : 2;
  const auto is_hex = [](char c) { return std::isxdigit(static_cast<unsigned char>(c)) != 0; };
  return text.size() >= 6 && std::ranges::all_of(text.substr(2, 4), is_hex) ? 6 : 0;
}

bool has_literal_backslashes(std::string_view content) {
  for (std::size_t at = content.find('\\'); at != kNotFound;) {
    const std::size_t length = escape_length(content.substr(at));
    if (length == 0) return true;
    at = content.find('\\', at + length);
  }
  return is_windows_source_path(content);
}

std::optional<Key> key_at(std::string_view text, std::size_t at) {
  constexpr std::size_t kLongestKey = 128;
  if (char_at(text, at) != '"') return std::nullopt;
  const std::size_t length = text.substr(at + 1, kLongestKey).find('"');
  if (length == kNotFound) return std::nullopt;
  const std::size_t colon = skip_space(text, at + length + 2);
  if (char_at(text, colon) != ':') return std::nullopt;
  return Key{text.substr(at + 1, length), skip_space(text, colon + 1)};
}

}  // namespace hotstep::json
