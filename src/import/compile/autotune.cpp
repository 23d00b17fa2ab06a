#include "import/compile/autotune.h"

#include <fmt/format.h>

#include <cmath>

#include "base/text.h"
#include "base/units.h"
#include "import/text/lines.h"

namespace hotstep::compile {

bool is_library_choice(std::string_view name) {
  return !text::count_in(name.substr(name.rfind('_') + 1)) &&
         !starts_with_any(name, {"triton_", "cpp_", "cutlass", "cuda_cutlass", "decompose_k", "ck_", "rocm_ck"});
}

// A page can run many lines into one.
void AutotuneReader::take(std::string_view line) {
  constexpr std::string_view kMark = "AUTOTUNE ";
  if (contains(line, "PRESCREENING")) is_open_ = false;
  std::string_view part = text::before(line, kMark);
  if (is_open_) take_rows(part);
  while (part.size() < line.size()) {
    const bool is_footer = part.ends_with("Process ");
    line.remove_prefix(part.size() + kMark.size());
    part = text::before(line, kMark);
    is_footer ? take_footer(part) : take_header(part);
  }
}

void AutotuneReader::take_header(std::string_view rest) {
  const std::string_view op = text::before(rest, "(");
  if (op.size() == rest.size() || op.empty() || contains(op, " ")) return;
  std::size_t end = op.size() + 1;
  for (int depth = 1; end < rest.size() && (depth += (rest[end] == '(' ? 1 : 0) - (rest[end] == ')' ? 1 : 0)) > 0;)
    ++end;
  tables_.push_back({std::string(op), std::string(rest.substr(op.size() + 1, end - op.size() - 1))});
  is_open_ = true;
  take_rows(rest.substr(end));
}

// "triton_mm_171 0.1479 ms 100.0%", or in torch 2.0 "triton_mm_171 0.1479s 100.0%", which is milliseconds too.
void AutotuneReader::take_rows(std::string_view line) {
  const text::Lines words = text::words_of(line);
  for (std::size_t at = 1; at + 1 < words.size(); ++at) {
    std::string_view unit = words[at];
    const std::optional<double> time = text::take_number(unit);
    const bool is_new_form = unit.empty() && words[at + 1] == "ms";
    if (!time || *time <= 0 || !(is_new_form || (unit == "s" && words[at + 1].ends_with('%')))) continue;
    has_footers_ |= is_new_form;
    std::string_view share = words[std::min(words.size() - 1, at + (is_new_form ? 2 : 1))];
    add_row(words[at - 1], *time, share.ends_with('%') ? text::take_number(share) : std::nullopt);
  }
}

// A row's percentage is the best time over its own, which shows when the best row or a header has been lost.
void AutotuneReader::add_row(std::string_view name, double time, std::optional<double> pct) {
  const double best = time * pct.value_or(100) / 100;
  const double rounding = 2e-4 + time / 200;  // Times have four decimals, and percentages one.
  if (const std::optional<double> had = tables_.back().best_ms; pct && had && std::abs(best - *had) > rounding)
    tables_.emplace_back();
  AutotuneTable& table = tables_.back();
  if (!table.best_ms && pct.value_or(100) < 100) {
    table.best_ms = best;
  } else if (!table.best_ms || time < *table.best_ms) {
    std::tie(table.best, table.best_ms) = std::pair(name, time);
  }
  if (is_library_choice(name) && (!table.library_ms || time < *table.library_ms))
    std::tie(table.library, table.library_ms) = std::pair(name, time);
}

// One version swaps its two times, so only their sum can be trusted.
void AutotuneReader::take_footer(std::string_view rest) {
  constexpr std::size_t kLongestFooter = 18;
  has_footers_ = true;
  if (tables_.empty() || tables_.back().seconds) tables_.emplace_back();  // Its table was cut off.
  const text::Lines words = text::words_of(rest);
  for (std::size_t at = 1; at < std::min(words.size(), kLongestFooter); ++at) {
    const std::optional<double> time = words[at].starts_with("seconds") ? text::number_in(words[at - 1]) : std::nullopt;
    if (time >= 0) tables_.back().seconds = tables_.back().seconds.value_or(0) + *time;
  }
  is_open_ = false;
}

std::vector<AutotuneTable> AutotuneReader::finish(std::vector<Warning>& warnings) {
  const auto is_partial = [&](const AutotuneTable& table) {
    return table.op.empty() || table.best.empty() || (has_footers_ && !table.seconds);
  };
  if (const auto partial = static_cast<std::uint64_t>(std::ranges::count_if(tables_, is_partial)); partial > 0)
    warnings.push_back({"autotune-cut",
                        fmt::format("{} of autotuning {} rows or a footer.", counted(partial, "table"),
                                    partial == 1 ? "lacks its" : "lack their"),
                        false, partial});
  return std::move(tables_);
}

}  // namespace hotstep::compile
