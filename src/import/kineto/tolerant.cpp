#include "import/kineto/tolerant.h"

#include "import/json/mend.h"
#include "import/json/scan.h"
#include "import/kineto/boundaries.h"

namespace hotstep::kineto {
namespace {

// An unclosed `[` makes all later events look like part of one. Past this size, that is the likelier story.
constexpr std::size_t kLongestUnfinishedEvent = std::size_t{4} << 20;

constexpr std::size_t kLongestName = 4096;

class ChunkMender {
 public:
  ChunkMender(std::string_view text, std::uint64_t offset, bool is_last, FaultLog& faults)
      : text_(text), offset_(offset), is_last_(is_last), faults_(faults) {}

  MendedChunk mend() {
    chunk_.json.reserve(text_.size() + text_.size() / 16 + 128);
    chunk_.json = '[';
    while (!chunk_.list_ended && read_entry()) {
    }
    chunk_.json += ']';
    return std::move(chunk_);
  }

 private:
  bool read_entry() {
    const std::size_t from = chunk_.consumed;
    const std::size_t at = std::min(text_.find_first_not_of(", \t\r\n", from), text_.size());
    const std::ptrdiff_t commas = std::ranges::count(text_.substr(from, at - from), ',');
    if (at == text_.size()) {
      chunk_.consumed = at;
      return false;
    }
    const Bracket bracket = text_[at] == ']' ? judge_bracket(text_, at, is_last_) : Bracket::kStray;
    const bool closes = bracket == Bracket::kEndsList;
    std::size_t end = closes ? at + 1 : kNotFound;
    if (bracket == Bracket::kStray) end = copy_event(at);
    if (end == kNotFound) {
      chunk_.consumed = at;
      return false;
    }
    const std::ptrdiff_t wanted = closes ? 0 : 1;
    if (commas > wanted || (commas < wanted && from > 0 && after_sound_event_)) {
      faults_.note_at_byte(Fault::kPunctuation, offset_ + from);
    }
    after_sound_event_ = last_was_sound_;
    chunk_.consumed = end;
    chunk_.list_ended = closes;
    return true;
  }

  // Returns the event's end, or kNotFound when it lies in text still to come.
  std::size_t copy_event(std::size_t at) {
    const json::Scanned scanned =
        text_[at] == '{' ? json::scan_value(text_, at) : json::Scanned{json::Soundness::kUnsound, at};
    const bool is_suspect = scanned.sound() && may_be_closed_early(text_.substr(at, scanned.end - at));
    if (is_suspect && !is_last_ && text_.find('{', scanned.end) == kNotFound) return kNotFound;
    last_was_sound_ = scanned.sound() && !(is_suspect && time_follows(scanned.end));
    if (last_was_sound_) {
      start_entry(at);
      chunk_.json += text_.substr(at, scanned.end - at);
      return scanned.end;
    }
    const bool may_go_on = !is_last_ && text_.size() - at < kLongestUnfinishedEvent;
    if (scanned.soundness == json::Soundness::kUnfinished && may_go_on) return kNotFound;
    const std::size_t end = damaged_event_end(at, scanned);
    if (end == kNotFound) return kNotFound;

    start_entry(at);
    const std::string_view event = text_.substr(at, end - at);
    if (event.starts_with('{') && contains(event, "\"ph\"")) {
      json::mend_object(event, offset_ + at, is_event_key, chunk_.json, faults_);
    } else {
      chunk_.json += "null";
    }
    return end;
  }

  // A bare quote and a brace in a name, as in "name": "f"}(1): g", can pass for the event's end.
  [[nodiscard]] static bool may_be_closed_early(std::string_view event) {
    return json::char_at(event, json::previous_token(event, event.size() - 1)) == '"' && !contains(event, "\"ts\"");
  }

  [[nodiscard]] bool time_follows(std::size_t end) const {
    const std::string_view rest = text_.substr(end - 1, kLongestName);
    return contains(rest.substr(0, rest.find('{')), "\"ts\"");
  }

  [[nodiscard]] std::size_t damaged_event_end(std::size_t at, json::Scanned scanned) const {
    std::size_t next = find_next_event(text_, at);
    const bool torn = scanned.soundness == json::Soundness::kUnfinished;
    if (next == kNotFound && is_last_ && !torn) next = find_list_end(text_, at);
    if (next == kNotFound) return kNotFound;
    return at + std::min(text_.substr(at, next - at).find_last_not_of(", \t\r\n"), next - at - 1) + 1;
  }

  void start_entry(std::size_t at) {
    if (!chunk_.offsets.empty()) chunk_.json += ',';
    chunk_.offsets.push_back(offset_ + at);
  }

  std::string_view text_;
  std::uint64_t offset_;
  bool is_last_;
  FaultLog& faults_;
  MendedChunk chunk_;
  bool last_was_sound_ = true;
  bool after_sound_event_ = true;
};

}  // namespace

MendedChunk mend_chunk(std::string_view text, std::uint64_t offset, bool is_last, FaultLog& faults) {
  return ChunkMender(text, offset, is_last, faults).mend();
}

}  // namespace hotstep::kineto
