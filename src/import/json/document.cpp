#include "import/json/document.h"

#include <simdjson.h>

#include "import/json/scan.h"
#include "import/limits.h"

namespace hotstep::json {
namespace {

namespace ondemand = simdjson::ondemand;

// On-Demand keeps tokens as written. simdjson's own tree refuses the lone surrogates with which Python saves a path
// that is not UTF-8, and rounds times through a double.
void read_value(ondemand::document& document, ondemand::value from, Value& to, int depth) {
  to.raw = trim(from.raw_json_token());
  if (!to.is_object() && !to.is_array()) {
    if (to.raw.starts_with('"') || is_bare_scalar(to.raw) || is_any(to.raw, {"NaN", "Infinity", "-Infinity"})) return;
    throw simdjson::simdjson_error(simdjson::TAPE_ERROR);
  }
  if (depth > kMaxJsonDepth) throw simdjson::simdjson_error(simdjson::DEPTH_ERROR);
  if (to.is_array()) {
    for (const ondemand::value item : from.get_array()) read_value(document, item, to.items.emplace_back(), depth + 1);
  } else {
    for (ondemand::field member : from.get_object()) {
      const char* const name = member.key().raw();
      Value& item = to.items.emplace_back();
      read_value(document, member.value(), item, depth + 1);
      const std::string_view before_value(name, std::to_address(item.raw.begin()));
      item.key = before_value.substr(0, before_value.rfind('"'));
    }
  }
  if (depth > 0) to.raw = trim({std::to_address(to.raw.begin()), document.current_location().value()});
}

}  // namespace

const Value& Value::operator[](std::string_view name) const {
  static const Value kAbsent;
  const auto found = std::ranges::find(items.rbegin(), items.rend(), name, &Value::key);
  return found == items.rend() || name.empty() ? kAbsent : *found;
}

std::vector<std::string> Value::texts() const {
  std::vector<std::string> all;
  for (const Value& item : items) all.push_back(item.text());
  return all;
}

Document::Document(std::string_view json) : padded_(trim(json)) {
  const std::size_t size = padded_.size();
  padded_.append(simdjson::SIMDJSON_PADDING, ' ');
  try {
    ondemand::parser parser;
    ondemand::document document = parser.iterate(padded_.data(), size, padded_.size());
    read_value(document, document.get_value(), *this, 0);
    if (document.current_location().error() != simdjson::OUT_OF_BOUNDS)
      throw simdjson::simdjson_error(simdjson::TAPE_ERROR);
    raw = std::string_view(padded_).substr(0, size);
  } catch (const simdjson::simdjson_error& error) {
    if (error.error() == simdjson::MEMALLOC) throw std::bad_alloc();
    static_cast<Value&>(*this) = {};
  }
}

}  // namespace hotstep::json
