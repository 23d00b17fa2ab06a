#include "import/json/mend.h"

#include <fmt/format.h>

#include "import/json/scan.h"

namespace hotstep::json {
namespace {

bool is_non_finite(std::string_view text) {
  if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
  return is_any(lowercase(text.substr(0, 16)), {"inf", "infinity", "nan", "nan(ind)", "1.#inf", "1.#ind", "1.#qnan"});
}

// "7,75" and "1.234,5" have a decimal comma; "1,234.5" and "1,234,567" are grouped, and so is any later number of their
// object.
std::optional<std::string> without_locale(std::string_view text, bool& commas_group) {
  const std::size_t comma = text.rfind(',');
  if (comma == kNotFound) return std::nullopt;
  const bool decimal = !commas_group && text.find(',') == comma && text.find('.', comma) == kNotFound;
  std::string number(text);
  std::erase(number, decimal ? '.' : ',');
  std::ranges::replace(number, ',', '.');
  if (!is_number(number)) return std::nullopt;
  commas_group = !decimal;
  return number;
}

class Mender {
 public:
  Mender(std::string_view whole, std::uint64_t offset, std::string& out, FaultLog& faults)
      : whole_(whole), offset_(offset), out_(out), faults_(faults) {}

  void object(std::string_view text, KeyTest is_member_key, bool outermost) {
    std::string_view body = trim(text.substr(1));
    const bool closed = body.ends_with('}');
    if (closed) {
      body = trim(body.substr(0, body.size() - 1));
    } else {
      note(Fault::kPunctuation, text);
    }
    out_ += '{';
    const std::size_t empty_size = out_.size();
    for (std::size_t at = skip_separator(body, 0, 0); at < body.size();) {
      const std::optional<Key> key = key_at(body, at);
      const std::size_t end = key ? value_end(body, key->value, is_member_key) : broken_value_end(body, at, any_key);
      // A number at the end of an unclosed object may have lost digits.
      const bool torn = !closed && end == body.size() && is_digit(body.back());
      if (!key || torn) {
        note(Fault::kUnquotedValue, body.substr(at));
      } else {
        if (out_.size() > empty_size) out_ += ',';
        string(key->name);
        out_ += ':';
        value(trim(body.substr(key->value, end - key->value)), outermost);
      }
      const std::size_t resume = std::max(end, at + static_cast<std::size_t>(!key));
      at = skip_separator(body, resume, 1);
    }
    out_ += '}';
  }

 private:
  void note(Fault fault, std::string_view where) {
    faults_.note_at_byte(fault, offset_ + static_cast<std::uint64_t>(where.data() - whole_.data()));
  }

  std::size_t skip_separator(std::string_view body, std::size_t from, std::ptrdiff_t commas_between) {
    const std::size_t next = std::min(body.find_first_not_of(", \t\r\n", from), body.size());
    const std::ptrdiff_t commas = std::ranges::count(body.substr(from, next - from), ',');
    if (commas != (next == body.size() ? 0 : commas_between)) note(Fault::kPunctuation, body.substr(from));
    return next;
  }

  std::size_t value_end(std::string_view body, std::size_t from, KeyTest is_member_key) {
    if (careful_searches_left_ > 0 || (char_at(body, from) != '{' && char_at(body, from) != '[')) {
      if (const Scanned scanned = scan_value(body, from); scanned.sound()) {
        const std::size_t next = body.find_first_not_of(", \t\r\n", scanned.end);
        if (next == kNotFound || (next > scanned.end && key_at(body, next))) return scanned.end;
      }
    }
    return broken_value_end(body, from, is_member_key);
  }

  // The comma before the next key. One with all brackets closed is preferred: the value may be a name that quotes
  // JSON, as in "{"device": "cpu", "id": 1}(12): run".
  std::size_t broken_value_end(std::string_view body, std::size_t from, KeyTest is_member_key) {
    const bool careful = careful_searches_left_-- > 0;
    std::size_t first = kNotFound;
    std::ptrdiff_t open = 0;
    for (std::size_t at = from; at < body.size(); ++at) {
      const char c = body[at];
      open += static_cast<int>(c == '{' || c == '[') - static_cast<int>(c == '}' || c == ']');
      if (c != ',') continue;
      const std::optional<Key> key = key_at(body, skip_space(body, at + 1));
      if (!key || !is_member_key(key->name)) continue;
      if (open <= 0 || !careful) return at;
      first = std::min(first, at);
    }
    return open <= 0 || first == kNotFound ? body.size() : first;
  }

  void value(std::string_view text, bool may_hold_object) {
    while (text.ends_with(',')) {
      note(Fault::kPunctuation, text.substr(text.size() - 1));
      text = trim(text.substr(0, text.size() - 1));
    }
    if (const Scanned scanned = scan_value(text, 0); scanned.sound() && scanned.end == text.size()) {
      out_ += text;
    } else if (text.starts_with('"')) {
      const bool closed = text.size() > 1 && text.ends_with('"');
      if (!closed) note(Fault::kBareQuote, text);
      string(text.substr(1, text.size() - (closed ? 2 : 1)));
    } else if (text.starts_with('{') && may_hold_object) {
      object(text, any_key, false);
    } else if (const std::optional<std::string> number = without_locale(text, commas_group_)) {
      note(Fault::kDecimalComma, text);
      out_ += *number;
    } else if (text.empty() || is_non_finite(text)) {
      note(text.empty() ? Fault::kMissingValue : Fault::kNonFiniteNumber, text);
      out_ += "null";
    } else {
      note(Fault::kUnquotedValue, text);
      static_cast<void>(write_string(text));
    }
  }

  void string(std::string_view content) {
    for (const Fault fault : write_string(content)) note(fault, content);
  }

  std::vector<Fault> write_string(std::string_view content) {
    const bool literal = has_literal_backslashes(content);
    std::vector<Fault> met;
    const auto mend = [&](Fault fault, std::string_view replacement) {
      if (std::ranges::find(met, fault) == met.end()) met.push_back(fault);
      out_ += replacement;
    };
    out_ += '"';
    while (!content.empty()) {
      CodePoint next = first_code_point(content);
      if (next.value == '\\' && literal) {
        mend(Fault::kBadEscape, "\\\\");
      } else if (next.value == '"') {
        mend(Fault::kBareQuote, "\\\"");
      } else if (next.value < 0x20) {
        mend(Fault::kControlByte, fmt::format("\\u{:04x}", static_cast<unsigned>(next.value)));
      } else if (!next.valid) {
        mend(Fault::kInvalidUtf8, "\\ufffd");
      } else {
        if (next.value == '\\') next.bytes = escape_length(content);
        out_ += content.substr(0, next.bytes);
      }
      content.remove_prefix(next.bytes);
    }
    out_ += '"';
    return met;
  }

  std::string_view whole_;
  std::uint64_t offset_;
  std::string& out_;
  FaultLog& faults_;
  bool commas_group_ = false;
  std::int64_t careful_searches_left_ = 64;  // Each may read to the object's end; a budget keeps mending linear.
};

}  // namespace

void mend_object(std::string_view text, std::uint64_t offset, KeyTest is_member_key, std::string& out,
                 FaultLog& faults) {
  Mender(text, offset, out, faults).object(text, is_member_key, true);
}

}  // namespace hotstep::json
