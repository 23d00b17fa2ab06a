#include "import/compile/log_line.h"

#include <array>

#include "base/text.h"

namespace hotstep::compile {
namespace {

// A launcher's prefix, or what is left of a progress bar, can stand before torch's own.
constexpr std::size_t kLongestLead = 240;

using text::fits;

double two_digits(std::string_view text, std::size_t at) { return 10 * (text[at] - '0') + (text[at + 1] - '0'); }

double seconds_at(double month, double day, std::string_view clock) {
  constexpr std::array kDaysBefore{0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334};
  const double days = kDaysBefore.at(static_cast<std::size_t>(std::clamp(month, 1.0, 12.0)) - 1) + day;
  const double millis =
      clock.size() > 8 && fits(clock.substr(9), "000") ? 10 * two_digits(clock, 9) + (clock[11] - '0') : 0;
  return ((days * 24 + two_digits(clock, 0)) * 60 + two_digits(clock, 3)) * 60 + two_digits(clock, 6) + millis / 1000;
}

// "[0/1_2] " and "[__recompiles] "
void take_tags(LogLine& line) {
  while (line.text.starts_with('[')) {
    const std::string_view tag = text::before(line.text.substr(1, 40), "]");
    const bool is_id =
        !tag.empty() && contains_any(tag, {"/", "!"}) && tag.find_first_not_of("0123456789/_!-") == kNotFound;
    if (!is_id && !tag.starts_with("__") && !is_any(tag, {"DEBUG", "INFO", "WARNING", "ERROR"})) return;
    if (is_id) line.compile_id = text::before(tag, "_");
    if (tag.starts_with("__")) line.artifact = tag;
    line.text.remove_prefix(std::min(line.text.size(), tag.size() + 3));
  }
}

// "V1225 02:32:21.648000 15979 torch/_dynamo/guards.py:5621] "
bool take_glog_prefix(std::string_view text, LogLine& line) {
  if (!contains("VIWEC", text.substr(0, 1)) || !fits(text.substr(1), "0000 00:00:00.")) return false;
  const std::size_t close = text.substr(0, 400).find(']');
  if (close == kNotFound) return false;
  line.time = seconds_at(two_digits(text, 1), two_digits(text, 3), text.substr(6));
  // Before 2.5 this is a thread's address.
  const text::Lines words = text::words_of(text.substr(0, close));
  if (words.size() > 3 && words[2].size() <= 7) line.pid = text::count_in(words[2]);
  line.origin = text.substr(0, close).substr(text.substr(0, close).rfind(' ') + 1);
  line.text = text.substr(std::min(text.size(), close + 2));
  take_tags(line);
  return true;
}

// "[2023-12-01 09:53:34,782] [0/0] torch._dynamo.symbolic_convert.__graph_breaks: [DEBUG] "
bool take_dated_prefix(std::string_view text, LogLine& line) {
  constexpr std::string_view kPattern = "[0000-00-00 00:00:00,000] ";
  if (!fits(text, kPattern)) return false;
  line.time = read_date_and_time(text.substr(1));
  line.text = text.substr(kPattern.size());
  take_tags(line);
  if (const std::string_view logger = text::before(line.text, ": [");
      logger.size() < line.text.size() && !contains(logger, " ")) {
    line.origin = logger;
    line.artifact = logger.substr(std::min(logger.size(), logger.find("__")));
    line.text.remove_prefix(logger.size() + 2);
    take_tags(line);
  }
  return true;
}

}  // namespace

std::optional<double> read_date_and_time(std::string_view text) {
  if (!fits(text, "0000-00-00 00:00:00")) return std::nullopt;
  return seconds_at(two_digits(text, 5), two_digits(text, 8), text.substr(11));
}

LogLine read_log_line(std::string_view line) {
  LogLine read{line};
  for (std::size_t at = 0; at + 1 < std::min(line.size(), kLongestLead); ++at) {
    if (is_digit(line[at + 1]) && !is_digit(line[at]) &&
        (take_glog_prefix(line.substr(at), read) || take_dated_prefix(line.substr(at), read))) {
      read.rank = text::count_in(text::before(text::after(line.substr(0, at), "[rank").value_or(""), "]"));
      break;
    }
  }
  return read;
}

}  // namespace hotstep::compile
