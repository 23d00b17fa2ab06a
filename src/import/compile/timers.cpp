#include "import/compile/timers.h"

#include <numeric>

#include "base/text.h"
#include "import/text/lines.h"

namespace hotstep::compile {

void TimerReader::take(std::string_view line) {
  // A later table holds all of an earlier one.
  if (contains(line, "TorchDynamo compilation metrics") ||
      (line.starts_with("Function") && contains(line, "Runtimes (s)"))) {
    rows_.clear();
    is_open_ = true;
  }
  if (!is_open_) return;
  std::string plain(line);
  std::ranges::replace(plain, ',', ' ');
  text::Lines words = text::words_of(plain);
  std::vector<double> times;
  for (; words.size() > 1 && text::number_in(words.back()) >= 0; words.pop_back())
    times.push_back(*text::number_in(words.back()));
  if (!times.empty()) rows_.try_emplace(std::string(text::through(words.front(), words.back())), std::move(times));
}

void TimerReader::finish(CompileProcess& process, std::vector<Warning>& warnings) const {
  const auto find = [&](Words names) {
    auto found = rows_.end();
    for (const std::string_view name : names) found = found == rows_.end() ? rows_.find(name) : found;
    return found;
  };
  const auto sum = [&](auto row) {
    return row == rows_.end() ? Seconds{} : std::accumulate(row->second.begin(), row->second.end(), 0.0);
  };
  const auto whole = find({"_compile.compile_inner", "_compile.<locals>.compile_inner", "_compile"});
  if (whole == rows_.end()) return;
  CompileTimes& times = process.summed_times.emplace(CompileTimes{
      .total = sum(whole),
      .backend = sum(find({"OutputGraph.call_user_compiler"})),
      .inductor = sum(find({"compile_fx_inner"})),
      .codegen = sum(find({"GraphLowering.compile_to_module", "GraphLowering.compile_to_fn"})),
      .guards = sum(find({"build_guards"})),
      .cache_load = sum(find({"AOTAutogradCache.inductor_load"})),
      .tracing = sum(find({"bytecode_tracing"})),
  });
  // A backward pass is compiled at its first run, outside these two rows but inside Inductor's.
  Seconds backward = sum(find({"backward._backward_impl"}));
  if (!backward && times.inductor > times.backend) backward = sum(find({"compile_fx.<locals>.bw_compiler"}));
  if (backward && times.backend) {
    times.total = *times.total + *backward;
    times.backend = *times.backend + *backward;
  }
  for (auto row = rows_.begin(); row != rows_.end(); ++row) {
    if (row->first.ends_with("_template_autotuning") || row->first.ends_with("_template_precompiling"))
      times.autotuning = times.autotuning.value_or(0) + *sum(row);
  }
  // Rows come in the order in which their phases began, so a cut takes the inner ones.
  const auto has = [&](Words parts) {
    return std::ranges::any_of(rows_, [&](const auto& row) { return contains_any(row.first, parts); });
  };
  const bool ran_inductor = times.inductor || has({"_recursive_", "compile_fx", "GraphLowering"});
  process.summed_times_are_cut =
      !times.backend || (ran_inductor && !(times.inductor && times.codegen) && !has({"inductor_load", "load_by_key"}));
  if (process.summed_times_are_cut)
    warnings.push_back({"timers-cut", "the compile_times() table lacks its inner rows, so its total is not split."});
  // With aggregate=True every row is one sum, which says nothing of the count.
  if (std::ranges::any_of(rows_, [](const auto& row) { return row.second.size() > 1; }))
    process.summed_count = whole->second.size();
}

}  // namespace hotstep::compile
