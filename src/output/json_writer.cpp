#include "output/json_writer.h"

#include <fmt/format.h>

#include <cmath>

#include "base/text.h"

namespace hotstep {

void JsonWriter::raw(std::string_view key, std::string_view token) {
  if (!first_) out_ += ',';
  if (depth_ > 0) out_.append(1, '\n').append(2 * depth_, ' ');
  if (!key.empty()) out_.append(1, '"').append(key).append("\": ");
  out_ += token;
  first_ = false;
}

void JsonWriter::open(std::string_view key, char bracket) {
  raw(key, {&bracket, 1});
  ++depth_;
  first_ = true;
}

void JsonWriter::close(char bracket) {
  --depth_;
  if (!first_) out_.append(1, '\n').append(2 * depth_, ' ');
  out_ += bracket;
  first_ = false;
}

void JsonWriter::field(std::string_view key, std::string_view text) {
  raw(key, "\"");
  while (!text.empty()) {
    const CodePoint next = first_code_point(text);
    if (next.value == '"' || next.value == '\\') out_ += '\\';
    if (steers_terminal(next.value)) {
      out_ += fmt::format("\\u{:04x}", static_cast<unsigned>(next.value));
    } else {
      append_utf8(out_, next.value);
    }
    text.remove_prefix(next.bytes);
  }
  out_ += '"';
}

void JsonWriter::field(std::string_view key, double number) {
  raw(key, std::isfinite(number) ? fmt::format("{:.3f}", number) : "null");
}

void JsonWriter::field(std::string_view key, Precise value) {
  raw(key, value.number && std::isfinite(*value.number) ? fmt::format("{:.12g}", *value.number) : "null");
}

void JsonWriter::field(std::string_view key, Micros time) {
  const Nanos size = std::abs(time.time);
  raw(key, fmt::format("{}{}.{:03}", time.time < 0 ? "-" : "", size / 1000, size % 1000));
}

}  // namespace hotstep
