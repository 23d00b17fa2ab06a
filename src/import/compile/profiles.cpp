// cProfile, as a .prof file or as pstats text, and pasted lists of bytecode handlers.
#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <set>

#include "base/error.h"
#include "base/units.h"
#include "import/compile/readers.h"

namespace hotstep::compile {
namespace {

// The part of Python's marshal format that a profile uses. Anything else ends the reading.
class Unmarshaller {
 public:
  struct Value {
    char type = 0;  // 0 for a failure.
    double number = 0;
    std::string_view text;
    std::size_t first = 0;  // A tuple's items in `items_`.
    std::size_t size = 0;
  };

  explicit Unmarshaller(std::string_view bytes) : rest_(bytes) {}

  // Calls visit(key, value) for each entry of the dictionary that the file is. Returns whether it was whole.
  template <class Visit>
  bool for_each_entry(const Visit& visit) {
    if ((take(1) & 0x80U) != 0) references_.emplace_back();
    while (true) {
      const Value key = read(0);
      if (key.type == '0') return true;
      const Value value = read(0);
      if (key.type != ')' || value.type != ')') return false;
      visit(std::span(items_).subspan(key.first, key.size), std::span(items_).subspan(value.first, value.size));
    }
  }

 private:
  std::uint64_t take(std::size_t bytes) {
    failed_ |= rest_.size() < bytes;
    std::uint64_t value = 0;
    for (std::size_t at = 0; at < bytes && !failed_; ++at)
      value |= std::uint64_t{static_cast<unsigned char>(rest_[at])} << (8 * at);
    rest_.remove_prefix(failed_ ? rest_.size() : bytes);
    return value;
  }

  Value read(int depth) {
    const std::uint64_t code = take(1);
    const std::size_t slot = references_.size();
    if ((code & 0x80U) != 0) references_.emplace_back();
    const Value value = depth > 8 ? Value{} : read_body(static_cast<char>(code & 0x7FU), depth);
    failed_ |= value.type == 0;
    if ((code & 0x80U) != 0) references_[slot] = value;
    return failed_ ? Value{} : value;
  }

  Value read_body(char type, int depth) {
    switch (type) {
      case '0':
      case 'N': return {type};
      case 'i': return {'g', static_cast<double>(static_cast<std::int32_t>(take(4)))};
      case 'g': return {'g', std::bit_cast<double>(take(8))};
      case 'l': return read_long();
      case 'z':
      case 'Z': return read_text(take(1));
      case 'a':
      case 'A':
      case 'u':
      case 't': return read_text(take(4));
      case ')': return read_tuple(take(1), depth);
      case '(': return read_tuple(take(4), depth);
      case 'r': {
        const std::uint64_t slot = take(4);
        return slot < references_.size() ? references_[slot] : Value{};
      }
      case '{':  // A function's callers, which are not needed.
        while (!failed_ && read(depth + 1).type != '0') continue;
        return {type};
      default: return {};
    }
  }

  Value read_long() {
    const std::uint64_t digits = take(4);
    std::uint64_t value = 0;
    for (std::uint64_t at = 0; at < digits && at < 4; ++at) value |= take(2) << (15 * at);
    return digits <= 4 ? Value{'g', static_cast<double>(value)} : Value{};
  }

  Value read_text(std::size_t size) {
    if (size > rest_.size()) return {};
    return {.type = 'z', .text = std::exchange(rest_, rest_.substr(size)).substr(0, size)};
  }

  Value read_tuple(std::size_t size, int depth) {
    std::vector<Value> parts;
    while (parts.size() < size && !failed_) parts.push_back(read(depth + 1));
    items_.insert(items_.end(), parts.begin(), parts.end());
    return {.type = ')', .first = items_.size() - parts.size(), .size = parts.size()};
  }

  std::string_view rest_;
  std::vector<Value> references_;
  std::vector<Value> items_;
  bool failed_ = false;
};

TimedCode function_at(std::string_view file, std::uint64_t line, std::string_view name) {
  if (file == "~") return {std::string(name)};
  const SourceLine site{std::string(file), static_cast<std::uint32_t>(line), std::string(name), false};
  return {describe(site), site};
}

// "ncalls tottime percall cumtime percall filename:lineno(function)". A percall is blank when its count is 0.
std::optional<TimedCode> read_pstats_row(std::string_view line) {
  const text::Lines words = text::words_of(line);
  const auto calls = words.size() < 4 ? std::nullopt : text::count_in(text::before(words[0], "/"));
  std::vector<double> times;
  while (calls && times.size() < 4 && times.size() + 2 < words.size() && text::number_in(words[times.size() + 1]))
    times.push_back(*text::number_in(words[times.size() + 1]));
  if (times.size() < 2) return std::nullopt;
  const std::string_view name = text::through(words[times.size() + 1], words.back());
  const std::size_t open = name.rfind('(');
  const std::size_t colon = name.rfind(':', open);
  const auto number =
      open == kNotFound || colon == kNotFound ? std::nullopt : text::count_in(name.substr(colon + 1, open - colon - 1));
  if (!(name.starts_with('{') && name.ends_with('}')) && !(number && name.ends_with(')'))) return std::nullopt;
  TimedCode row = name.starts_with('{')
                      ? TimedCode{std::string(name)}
                      : function_at(name.substr(0, colon), *number, name.substr(open + 1, name.size() - open - 2));
  row.calls = calls;
  row.self = times[0];
  row.total = times[times.size() == 2 ? 1 : 2];
  return row;
}

std::string impossible_rows(const std::vector<TimedCode>& rows) {
  const auto count = std::ranges::count_if(rows, [](const TimedCode& row) { return *row.total < *row.self - 0.002; });
  return count == 0 ? "" : counted(static_cast<std::uint64_t>(count), "function") + " with more own time than total";
}

// Profiles cannot be added, so one is kept: a sound one, the longest, and of its copies the fullest.
void offer_profile(std::vector<TimedCode> rows, Seconds total, std::string_view corruption, CompileLog& log,
                   std::vector<Warning>& warnings) {
  if (!corruption.empty())
    warnings.push_back({"corrupt-profile",
                        fmt::format("the profile lost track of its stack ({}), so its total and its nested times are "
                                    "wrong. Python 3.13 does that; use cProfile.Profile(builtins=False).",
                                    corruption)});
  const bool is_copy = !total || !log.profile_total || std::abs(*total - *log.profile_total) <= *total / 100;
  constexpr std::string_view kNote = "Of several Python profiles, only the longest sound one is shown.";
  if (!is_copy && std::ranges::count(log.unavailable, kNote) == 0) log.unavailable.emplace_back(kNote);
  const bool is_better =
      is_copy ? rows.size() >= log.functions.size()
              : std::pair(corruption.empty(), total) > std::pair(!log.profile_is_corrupt, log.profile_total);
  if (!is_better) return;
  log.profile_is_corrupt = !corruption.empty() || (is_copy && log.profile_is_corrupt);
  log.profile_total = total;
  log.functions = std::move(rows);
}

// One profile is often printed in two orders.
struct PrintedProfile {
  std::vector<TimedCode> rows;
  std::set<std::pair<std::string, std::optional<SourceLine>>> seen;
  std::uint64_t promised_rows = 0;
  bool by_total = false;

  [[nodiscard]] std::string corruption(Seconds total) const {
    // In a sound profile of a compile, some function holds most of it.
    const double longest = *std::ranges::max(rows, {}, &TimedCode::total).total;
    const bool compiles = std::ranges::any_of(
        rows, [](const TimedCode& row) { return row.site && contains_any(row.site->file, {"_inductor", "_dynamo"}); });
    const bool lacks_root = by_total && compiles && rows.size() >= 10 && total > 2 * longest;
    const std::string impossible = impossible_rows(rows);
    return impossible.empty() && lacks_root ? "no function holds even half of it" : impossible;
  }
};

Warning cut_profile(std::size_t rows) {
  return {"profile-cut",
          fmt::format("the profile is cut short or damaged after {}, so some are missing.", counted(rows, "function"))};
}

}  // namespace

bool is_cprofile(std::string_view head) {
  return head.size() > 3 && (head[0] & 0x7F) == '{' && (head[1] & 0x7F) == ')' && head[2] == 3;
}

bool read_cprofile(std::string bytes, Logs& logs) {  // NOLINT(performance-unnecessary-value-param): as Format has it.
  std::vector<TimedCode> rows;
  double total = 0;
  const auto sound = [](const auto& value) { return value.number >= 0 && value.number < 1e15 ? value.number : 0; };
  const bool whole = Unmarshaller(bytes).for_each_entry([&](auto key, auto figures) {
    if (key.size() != 3 || figures.size() < 4) return;
    TimedCode& row =
        rows.emplace_back(function_at(key[0].text, static_cast<std::uint64_t>(sound(key[1])), key[2].text));
    row.calls = static_cast<std::uint64_t>(sound(figures[1]));
    row.self = sound(figures[2]);
    row.total = sound(figures[3]);
    total += *row.self;
  });
  if (!whole) logs.warnings.push_back(cut_profile(rows.size()));
  const std::string corruption = impossible_rows(rows);
  offer_profile(std::move(rows), whole ? Seconds(total) : std::nullopt, corruption, logs.compile, logs.warnings);
  if (logs.compile.functions.empty()) throw Error("it is a cProfile file, but cut short before its first function");
  return true;
}

bool read_pstats_text(const text::Lines& lines, CompileLog& log, std::vector<Warning>& warnings) {
  std::map<Seconds, PrintedProfile> profiles;
  Seconds total;
  bool is_open = false;
  for (const std::string_view line : lines) {
    if (line.empty() || (!is_open && !contains_any(line, {"function calls", "Ordered by", "ncalls", "List reduced"})))
      continue;
    if (contains(line, "function calls"))
      total = text::number_in(text::before(text::after(line, " in ").value_or(""), " "));
    PrintedProfile& profile = profiles[total];
    profile.by_total |= contains(line, "Ordered by: cumulative");
    if (const auto rest = contains(line, "List reduced from") ? text::after(line, " to ") : std::nullopt)
      profile.promised_rows = text::count_in(text::before(*rest, " ")).value_or(0);
    is_open |= contains(line, "ncalls") && contains(line, "cumtime");
    std::optional<TimedCode> row = is_open ? read_pstats_row(line) : std::nullopt;
    if (row) profile.promised_rows -= std::min<std::uint64_t>(1, profile.promised_rows);
    if (row && profile.seen.emplace(row->name, row->site).second) profile.rows.push_back(std::move(*row));
  }
  std::erase_if(profiles, [](const auto& entry) { return entry.second.rows.empty(); });
  for (const auto& [seconds, profile] : profiles) {
    if (profile.promised_rows > 0) warnings.push_back(cut_profile(profile.rows.size()));
    offer_profile(profile.rows, seconds, profile.corruption(seconds), log, warnings);
  }
  return !profiles.empty();
}

bool read_bytecode_list(const text::Lines& lines, CompileLog& log) {
  std::vector<TimedCode> rows;
  for (std::string_view line : lines) {
    while (const std::optional<std::string_view> rest = text::after(line, "(")) {
      line = trim(*rest);
      const std::optional<double> seconds = text::take_number(line);
      if (!seconds || !line.starts_with(',')) continue;
      line = trim(line.substr(1));
      const std::size_t close =
          starts_with_any(line, {"'", "\""}) ? line.substr(0, 200).find(line.front(), 1) : kNotFound;
      if (close != kNotFound && line.substr(close + 1).starts_with(')'))
        rows.push_back({.name = std::string(line.substr(1, close - 1)), .total = seconds});
    }
  }
  const auto is_handler = [](const TimedCode& row) {
    return contains_any(row.name, {"InstructionTranslator", "LOAD_", "CALL"});
  };
  if (std::ranges::none_of(rows, is_handler)) return false;
  std::set<std::string> names;
  std::erase_if(rows, [&](const TimedCode& row) { return !names.insert(row.name).second; });
  if (log.bytecodes.empty()) log.bytecodes = std::move(rows);
  return true;
}

}  // namespace hotstep::compile
