#include "import/compile/autotune.h"

#include <fmt/format.h>

#include "base/text.h"
#include "base/units.h"
#include "import/text/lines.h"

namespace hotstep::compile {

bool is_library_choice(std::string_view name) {
  return !text::count_in(name.substr(name.rfind('_') + 1)) &&
         !starts_with_any(name, {"triton_", "cpp_", "cutlass", "cuda_cutlass", "decompose_k", "ck_", "rocm_ck"});
}

void AutotuneReader::take(std::string_view line) {
  const auto rest = text::after(line, "AUTOTUNE ");
  if (rest && contains(line, "Process AUTOTUNE ")) return take_footer(*rest);
  if (const std::string_view op = text::before(rest.value_or(""), "(");
      rest && op.size() < rest->size() && !op.empty() && !contains(op, " ")) {
    tables_.push_back({std::string(op), std::string(text::before(rest->substr(op.size() + 1), ")"))});
    is_open_ = true;
    return;
  }
  if (contains(line, "PRESCREENING")) is_open_ = false;
  if (is_open_) take_row(line);
}

// "triton_mm_171 0.1479 ms 100.0%", or in torch 2.0 "triton_mm_171 0.1479s 100.0%", which is milliseconds too.
void AutotuneReader::take_row(std::string_view line) {
  const text::Lines words = text::words_of(line);
  for (std::size_t at = 1; at + 1 < words.size(); ++at) {
    std::string_view unit = words[at];
    const std::optional<double> time = text::take_number(unit);
    const bool is_new_form = unit.empty() && words[at + 1] == "ms";
    if (!time || *time < 0 || !(is_new_form || (unit == "s" && words[at + 1].ends_with('%')))) continue;
    AutotuneTable& table = tables_.back();
    if (!table.best_ms || *time < *table.best_ms) std::tie(table.best, table.best_ms) = std::pair(words[at - 1], time);
    if (is_library_choice(words[at - 1]) && (!table.library_ms || *time < *table.library_ms))
      std::tie(table.library, table.library_ms) = std::pair(words[at - 1], time);
    return;
  }
}

// One version swaps its two times, so only their sum can be trusted.
void AutotuneReader::take_footer(std::string_view rest) {
  has_footers_ = true;
  if (tables_.empty() || tables_.back().seconds) tables_.emplace_back();  // Its table was cut off.
  const text::Lines words = text::words_of(rest);
  for (std::size_t at = 1; at < words.size(); ++at) {
    const std::optional<double> time = words[at].starts_with("seconds") ? text::number_in(words[at - 1]) : std::nullopt;
    if (time >= 0) tables_.back().seconds = tables_.back().seconds.value_or(0) + *time;
  }
  is_open_ = false;
}

std::vector<AutotuneTable> AutotuneReader::finish(std::vector<Warning>& warnings) {
  const auto is_partial = [&](const AutotuneTable& table) {
    return !table.best_ms || (has_footers_ && !table.seconds);
  };
  if (const auto partial = static_cast<std::uint64_t>(std::ranges::count_if(tables_, is_partial)); partial > 0)
    warnings.push_back({"autotune-cut",
                        fmt::format("{} of autotuning {} rows or a footer.", counted(partial, "table"),
                                    partial == 1 ? "lacks its" : "lack their"),
                        false, partial});
  return std::move(tables_);
}

}  // namespace hotstep::compile
