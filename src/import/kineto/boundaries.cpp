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
    const bool holds_events = contains(head, "\"ph\"") && !contains(head, "\"traceEvents\"");
    if (char_at(head, first) == '{' || char_at(head, first) == ']' || holds_events) return EventList{0, root + 1};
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

std::size_t find_list_end(std::string_view text, std::size_t from) {
  std::size_t fallback = kNotFound;
  std::ptrdiff_t open = 0;
  for (std::size_t at = from; at < text.size(); ++at) {
    const char c = text[at];
    open += static_cast<int>(c == '{' || c == '[') - static_cast<int>(c == '}' || c == ']');
    if (c != ']' || at == from) continue;
    const std::size_t after = skip_space(text, at + 1);
    const std::size_t beyond = skip_space(text, after + 1);
    const bool file_ends = after == text.size() || (text[after] == '}' && beyond == text.size());
    if (!file_ends && (text[after] != ',' || !json::key_at(text, beyond))) continue;
    if (open < 0) return at;
    if (file_ends || char_at(text, previous_token(text, at)) == '}') fallback = std::min(fallback, at);
  }
  return fallback;
}

Bracket judge_bracket(std::string_view text, std::size_t at, bool is_last) {
  const std::string_view rest = text.substr(at + 1);
  const std::size_t phase = rest.find("\"ph\"");
  if (phase == kNotFound) return is_last ? Bracket::kEndsList : Bracket::kUndecided;
  if (contains(rest.substr(0, phase), "\"traceEvents\"")) return Bracket::kEndsList;
  if (!json::key_at(rest, skip_space(rest, skip_space(rest, 0) + 1))) return Bracket::kStray;
  // Sound metadata may hold a "ph" of its own.
  const std::string root = R"({"":0)" + std::string(rest);
  const json::Scanned scanned = json::scan_value(root, 0);
  if (scanned.soundness == json::Soundness::kUnsound || skip_space(root, scanned.end) < root.size())
    return Bracket::kStray;
  return is_last ? Bracket::kEndsList : Bracket::kUndecided;
}

}  // namespace hotstep::kineto
