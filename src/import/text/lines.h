// Turns text as people keep it (a log, a saved page, a notebook) into plain lines, and reads words off them.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hotstep::text {

[[nodiscard]] bool is_notebook(std::string_view head);

// Without markup, colour codes and carriage returns. A progress bar's redrawn lines become lines of their own.
[[nodiscard]] std::string plain_text(std::string text);

using Lines = std::vector<std::string_view>;
[[nodiscard]] Lines split(std::string_view text, std::string_view separator);
[[nodiscard]] Lines words_of(std::string_view line);

// The text from the start of one word to the end of another of the same line.
[[nodiscard]] inline std::string_view through(std::string_view first, std::string_view last) {
  return {std::to_address(first.begin()), std::to_address(last.end())};
}
// What follows the first `marker`; absent when there is none.
[[nodiscard]] std::optional<std::string_view> after(std::string_view text, std::string_view marker);
// All of the text when there is no `marker`.
[[nodiscard]] inline std::string_view before(std::string_view text, std::string_view marker) {
  return text.substr(0, text.find(marker));
}

// Takes a decimal number off the front. Anything of 1e15 or more is no measurement.
[[nodiscard]] std::optional<double> take_number(std::string_view& text);
[[nodiscard]] std::optional<double> number_in(std::string_view word);
[[nodiscard]] std::optional<std::uint64_t> count_in(std::string_view word);

// Whether the text starts with the pattern, in which 0 stands for any digit.
[[nodiscard]] bool fits(std::string_view text, std::string_view pattern);

}  // namespace hotstep::text
