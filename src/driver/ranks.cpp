// The part of Inputs that reads several traces.

#include "base/error.h"
#include "base/threads.h"
#include "compare/ranks/merge.h"
#include "driver/inputs.h"
#include "import/text/lines.h"
#include "import/timeline/merged_ranks.h"
#include "io/system.h"
#include "output/json/json.h"

namespace hotstep {
namespace {

// Each trace that is being read holds its tables, so this bounds the memory.
constexpr unsigned kMostAtOnce = 4;

// For a trace that was recorded before its process group began.
std::optional<std::int64_t> rank_in_name(std::string_view path) {
  std::string_view rest = text::after(file_name(path), "rank").value_or("");
  if (starts_with_any(rest, {"-", "_"})) rest.remove_prefix(1);
  return text::count_in(rest.substr(0, rest.find_first_not_of("0123456789")));
}

constexpr std::string_view kStrictRefusal = "--strict refuses this: ";

[[noreturn]] void refuse(std::string_view lead, const Warning& warning) {
  throw Error(fmt::format("{}{}", lead, warning.message.substr(0, warning.message.size() - 1)));
}

}  // namespace

std::string Inputs::summarise(Trace trace, const Recording& run, const std::string& name, unsigned threads) const {
  if (!trace.rank) trace.rank = rank_in_name(run.trace);
  AnalysisOptions options = options_for(run);
  options.threads = threads;
  std::vector<std::string> matched;
  for (PhaseRule& rule : options.phases) {
    rule.must_match = false;
    if (!find_spans(trace, NameSet::containing(trace, rule.text)).empty()) matched.push_back(rule.text);
  }
  return rank_summary(make_trace_report(trace, options, options_.report), name, matched);
}

std::string Inputs::summarise_rank(const Recording& run, unsigned threads) const {
  try {
    return summarise(load(run, threads), run, run.trace, threads);
  } catch (const Error& error) {
    return failed_rank_summary(error.what(), run.trace);
  }
}

// A folder stands for the whole run, so its missing ranks get a warning. One file that was named does not.
void Inputs::note_lone_rank(const Report& report) {
  const RunResult* const run = report.main_run();
  if (run == nullptr || !run->trace || !run->trace->rank || std::ranges::none_of(options_.paths, is_folder)) return;
  const std::optional<Warning> missing = missing_ranks({*run->trace->rank}, run->trace->world_size.value_or(0));
  if (missing && options_.strict) refuse(kStrictRefusal, *missing);
  if (missing) logs_.warnings.push_back(*missing);
}

Ranks Inputs::merge(std::vector<std::string> summaries) {
  std::vector<Rank> read;
  for (std::string& summary : summaries) read.push_back(read_rank(std::exchange(summary, {})));
  Ranks all = merge_ranks(std::move(read));
  if (all.ranks.empty()) refuse("no trace could be read; ", all.warnings.at(0));
  const auto damage = std::ranges::find_if(all.warnings, &Warning::is_damage);
  if (options_.strict && damage != all.warnings.end()) refuse(kStrictRefusal, *damage);
  for (PhaseRule& rule : options_.analysis.phases) {
    rule.must_match = std::ranges::none_of(
        all.ranks, [&](const Rank& one) { return std::ranges::count(one.matched_phases, rule.text) > 0; });
  }
  return all;
}

// The report's only trace may hold several ranks.
void Inputs::add_trace(Report& report, const Recording& run) {
  timeline::Rows rows = read(run.trace, 0);
  const timeline::MergedRanks merged(rows);
  if (!merged.can_be_split() || content_.runs.size() > 1 || report.ranks || run.pipeline) {
    report.add_run(run, load(run, std::move(rows), 0), options_.analysis, options_.report);
    return;
  }
  std::vector<std::string> summaries;
  for (std::size_t rank = 0; rank < merged.processes().size(); ++rank)
    summaries.push_back(summarise(load(run, merged.rows_of(rank), 0), run, run.trace, options_.analysis.threads));
  Ranks all = merge(std::move(summaries));
  all.notes.push_back(merged.note());
  report.ranks = std::move(all);
  report.add_run(run, load(run, merged.rows_of(0), 0), options_.analysis, options_.report);
}

void Inputs::add_ranks(Report& report) {
  if (!opened_.empty()) throw Error("a pipe cannot be one of several traces; pass files");
  std::vector<std::string> summaries = std::move(options_.summaries);
  if (summaries.empty()) {
    const unsigned threads = options_.analysis.threads;
    const unsigned at_once = std::min({threads, kMostAtOnce, static_cast<unsigned>(several_.size())});
    summaries.resize(several_.size());
    parallel_for(several_.size(), at_once,
                 [&](std::size_t at) { summaries[at] = summarise_rank(several_[at], threads / at_once); });
  }
  Ranks all = merge(std::move(summaries));
  const bool is_one_process = all.ranks.size() == 1;
  if (is_one_process && !all.left_out.empty() && std::ranges::none_of(options_.paths, is_folder)) {
    throw Error(fmt::format(
        "{} were given that are not of different ranks; pass one trace at a time, or compare two with `hotstep diff`",
        counted(several_.size(), "trace")));
  }
  left_out_ = all.left_out;
  of_other_jobs_ = all.of_other_jobs;
  // The lowest rank is read in full, for the report's `trace` and the page's timeline.
  const auto lowest = std::ranges::find(several_, all.ranks.front().path, &Recording::trace);
  if (lowest != several_.end()) content_.runs.emplace_back(*lowest).rank = all.ranks.front().rank;
  several_.clear();
  if (is_one_process) logs_.warnings.insert(logs_.warnings.end(), all.warnings.begin(), all.warnings.end());
  if (!is_one_process) report.ranks = std::move(all);
}

}  // namespace hotstep
