#include "import/kineto/boundaries.h"

#include "import/json/scan.h"

namespace hotstep::kineto {
namespace {

using json::char_at;
using json::previous_token;
using json::skip_space;

constexpr std::size_t kLookAhead = 16 << 10;  // Bounds the work on text that is all opening braces.

bool opens_event(std::string_view text, std::size_t brace) {
  const std::optional<json::Key> key = json::key_at(text, skip_space(text, brace + 1));
  return key && is_event_key(key->name);
}

bool follows_event(std::string_view text, std::size_t brace) {
  const std::size_t comma = previous_token(text, brace);
  return char_at(text, comma) == ',' && char_at(text, previous_token(text, comma)) == '}';
}

enum class Object : std::uint8_t { kEvent, kNoEvent, kUnsound };

Object object_at(std::string_view text, std::size_t brace) {
  const std::string_view window = text.substr(brace, kLookAhead);
  const json::Scanned scanned = json::scan_value(window, 0);
  if (!scanned.sound()) return Object::kUnsound;
  return contains(window.substr(0, scanned.end), "\"ph\"") ? Object::kEvent : Object::kNoEvent;
}

// Tracks nesting through metadata. Broken metadata misleads it, so it only chooses among candidates.
class DepthTracker {
 public:
  bool is_top_level(std::string_view text, std::size_t position) {
    for (; at_ < position; ++at_) {
      const char c = text[at_];
      if (c == '"') in_string_ = !in_string_;
      if (in_string_ && c == '\\') ++at_;
      if (!in_string_) depth_ += static_cast<int>(c == '{' || c == '[') - static_cast<int>(c == '}' || c == ']');
    }
    return !in_string_ && depth_ == 1;
  }

 private:
  std::size_t at_ = 0;
  std::ptrdiff_t depth_ = 0;
  bool in_string_ = false;
};

}  // namespace

bool is_event_key(std::string_view key) {
  return is_any(key, {"ph", "cat", "name", "pid", "tid", "ts", "dur", "args", "id", "bp", "s"});
}

std::optional<EventList> find_event_list(std::string_view head) {
  const std::size_t root = skip_space(head, 0);
  if (char_at(head, root) == '[') {
    const std::size_t first = skip_space(head, root + 1);
    if (char_at(head, first) == '{' || char_at(head, first) == ']') return EventList{0, root + 1};
  }
  constexpr std::string_view kKey = "\"traceEvents\"";
  std::optional<EventList> fallback;
  DepthTracker nesting;
  for (std::size_t at = head.find(kKey); at != kNotFound; at = head.find(kKey, at + 1)) {
    const std::optional<json::Key> key = json::key_at(head, at);
    if (!key || char_at(head, key->value) != '[') continue;
    if (nesting.is_top_level(head, at)) return EventList{at, key->value + 1};
    const std::string_view list = head.substr(key->value + 1, kLookAhead);
    if (!fallback && trim(list).starts_with('{') && contains(list, "\"ph\"")) fallback = EventList{at, key->value + 1};
  }
  return fallback;
}

std::size_t find_last_separator(std::string_view text) {
  for (std::size_t brace = text.rfind('{'); brace != kNotFound && brace > 0; brace = text.rfind('{', brace - 1)) {
    if (follows_event(text, brace) && opens_event(text, brace)) return previous_token(text, brace);
  }
  return kNotFound;
}

std::size_t find_next_event(std::string_view text, std::size_t from) {
  for (std::size_t brace = text.find('{', from + 1); brace != kNotFound; brace = text.find('{', brace + 1)) {
    if (!opens_event(text, brace)) continue;
    const Object object = object_at(text, brace);
    if (object == Object::kEvent || (object == Object::kUnsound && follows_event(text, brace))) return brace;
  }
  return kNotFound;
}

std::size_t find_list_end(std::string_view text, std::size_t from, std::size_t until) {
  const std::string_view searched = text.substr(0, until);
  for (std::size_t bracket = searched.find(']', from); bracket != kNotFound;
       bracket = searched.find(']', bracket + 1)) {
    std::size_t before = previous_token(text, bracket);
    if (char_at(text, before) == ',') before = previous_token(text, before);
    const std::size_t after = skip_space(text, bracket + 1);
    const std::size_t beyond = skip_space(text, after + 1);
    const bool file_ends = after == text.size() || (text[after] == '}' && beyond == text.size());
    const bool metadata_follows = char_at(text, after) == ',' && json::key_at(text, beyond);
    if (file_ends || (char_at(text, before) == '}' && metadata_follows)) return bracket;
  }
  return kNotFound;
}

bool sound_event_follows(std::string_view text, std::size_t from) {
  for (std::size_t at = find_next_event(text, from); at != kNotFound; at = find_next_event(text, at)) {
    if (object_at(text, at) == Object::kEvent) return true;
  }
  return false;
}

}  // namespace hotstep::kineto
