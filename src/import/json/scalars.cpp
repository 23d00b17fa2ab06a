#include "import/json/scalars.h"

#include <charconv>
#include <cmath>
#include <sstream>

#include "base/text.h"

namespace hotstep::json {
namespace {

// Every form: sign, any number of decimals, exponent.
std::optional<Nanos> thousandths_of(std::string_view text) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  std::int64_t shift = 3;
  if (const std::size_t e = text.find_first_of("eE"); e != kNotFound) {
    std::string_view power = text.substr(e + 1);
    if (power.starts_with('+')) power.remove_prefix(1);
    int exponent = 0;
    const auto [end, failure] = std::from_chars(power.data(), power.data() + power.size(), exponent);
    if (failure != std::errc{} || end != power.data() + power.size()) return std::nullopt;
    shift += std::clamp(exponent, -400, 400);
    text = text.substr(0, e);
  }
  const std::size_t point = std::min(text.find('.'), text.size());
  std::string digits(text);
  if (point < digits.size()) digits.erase(point, 1);
  if (digits.empty() || !std::ranges::all_of(digits, is_digit)) return std::nullopt;

  const auto digit_at = [&](std::int64_t at) {
    return at >= 0 && at < std::ssize(digits) ? digits[static_cast<std::size_t>(at)] - '0' : 0;
  };
  const std::int64_t whole_digits = static_cast<std::int64_t>(point) + shift;
  Nanos value = 0;
  for (std::int64_t at = 0; at < whole_digits; ++at) value = std::min(value, kForever / 10) * 10 + digit_at(at);
  value = std::min(kForever, value + static_cast<Nanos>(digit_at(whole_digits) >= 5));
  return negative ? -value : value;
}

char32_t hex_unit(std::string_view text) {
  unsigned unit = kReplacementCharacter;
  text = text.substr(0, 4);
  std::from_chars(text.data(), text.data() + text.size(), unit, 16);
  return unit;
}

}  // namespace

std::optional<Nanos> to_nanos(std::string_view token) {
  // What the profiler writes: up to 16 digits, then none or three decimals.
  const std::size_t whole = token.size() > 4 && token[token.size() - 4] == '.' ? token.size() - 4 : token.size();
  std::uint64_t value = 0;
  std::size_t at = 0;
  for (; at < whole && is_digit(token[at]); ++at) value = value * 10 + static_cast<unsigned>(token[at] - '0');
  if (at > 0 && at <= 16) {
    std::size_t next = at + static_cast<std::size_t>(at < token.size() && token[at] == '.');
    for (int place = 0; place < 3; ++place) {
      value =
          value * 10 + (next < token.size() && is_digit(token[next]) ? static_cast<unsigned>(token[next++] - '0') : 0);
    }
    if (next == token.size()) return static_cast<Nanos>(std::min<std::uint64_t>(value, kForever));
  }
  return thousandths_of(trim(unquote(token)));
}

std::optional<std::int64_t> to_integer(std::string_view token) {
  const std::string_view text = unquote(token);
  const bool negative = text.starts_with('-');
  std::uint64_t size = 0;
  const auto [end, failure] = std::from_chars(text.data() + (negative ? 1 : 0), text.data() + text.size(), size);
  if (failure != std::errc{}) return std::nullopt;
  const std::string_view rest = text.substr(static_cast<std::size_t>(end - text.data()));
  if (rest.empty() || rest == ".0") return static_cast<std::int64_t>(negative ? 0 - size : size);
  const std::optional<Nanos> scaled = thousandths_of(text);
  if (!scaled || *scaled % 1000 != 0 || std::abs(*scaled) == kForever) return std::nullopt;
  return *scaled / 1000;
}

std::optional<double> to_number(std::string_view token) {
  double value = 0;
#ifdef __cpp_lib_to_chars
  const auto [end, failure] = std::from_chars(token.data(), token.data() + token.size(), value);
  const bool is_whole = failure == std::errc{} && end == token.data() + token.size();
#else  // Apple's library reads only integers that way.
  std::istringstream stream{std::string(token)};
  stream.imbue(std::locale::classic());
  const bool is_whole = !token.starts_with('+') && token.find_first_not_of("0123456789+-.eE") == kNotFound &&
                        stream >> value && stream.eof();
#endif
  return is_whole && std::isfinite(value) ? std::optional(value) : std::nullopt;
}

std::string unescape(std::string_view content) {
  constexpr std::string_view kLetters = "bfnrt";
  constexpr std::string_view kControls = "\b\f\n\r\t";
  std::string out;
  const auto skip = [&](std::size_t bytes) { content.remove_prefix(std::min(bytes, content.size())); };
  for (std::size_t slash = content.find('\\'); slash != kNotFound && slash + 1 < content.size();
       slash = content.find('\\')) {
    out += content.substr(0, slash);
    const char letter = content[slash + 1];
    skip(slash + 2);
    if (letter != 'u') {
      out += kLetters.find(letter) == kNotFound ? letter : kControls[kLetters.find(letter)];
      continue;
    }
    char32_t unit = hex_unit(content);
    skip(4);
    if (is_high_surrogate(unit) && content.starts_with("\\u") && is_low_surrogate(hex_unit(content.substr(2)))) {
      unit = join_surrogates(unit, hex_unit(content.substr(2)));
      skip(6);
    }
    append_utf8(out, unit);
  }
  out += content;
  return out;
}

}  // namespace hotstep::json
