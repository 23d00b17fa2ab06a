// Finds the event list, and the edges of events, by their look. Each answer is a guess that a parser confirms.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace hotstep::kineto {

[[nodiscard]] bool is_event_key(std::string_view key);

struct EventList {
  std::size_t key;    // Where the metadata before the list ends; 0 for a bare array.
  std::size_t first;  // Just past the `[`.
};

// `head` is the start of the file.
[[nodiscard]] std::optional<EventList> find_event_list(std::string_view head);

// The comma after the last event that another one follows, or kNotFound.
[[nodiscard]] std::size_t find_last_separator(std::string_view text);

// The `{` of the first event that starts after `from`, or kNotFound.
[[nodiscard]] std::size_t find_next_event(std::string_view text, std::size_t from);

// The `]` that closes the list after the damaged last event at `from`, or kNotFound. `text` runs to the file's end.
[[nodiscard]] std::size_t find_list_end(std::string_view text, std::size_t from);

enum class Bracket : std::uint8_t { kEndsList, kStray, kUndecided };

// Judges a `]` that stands where an event should. Closing the list wrongly would lose every later event.
[[nodiscard]] Bracket judge_bracket(std::string_view text, std::size_t at, bool is_last);

}  // namespace hotstep::kineto
