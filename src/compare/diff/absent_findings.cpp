#include "compare/diff/absent_findings.h"

#include <set>

#include "compare/finding_key.h"
#include "compare/saved.h"
#include "rules/registry.h"

namespace hotstep {
namespace {

// The run that the findings are about. Null for a saved report, and without a trace.
const Analysis* judged_run_of(const ComparedRun& side) {
  return analysis_of(side) != nullptr ? &side.live->main_run()->on_trace->baseline->analysis() : nullptr;
}

// Whether the input is of a kind in which this rule could have fired.
bool could_show(std::string_view report, std::string_view id) {
  const Rule& rule = **std::ranges::find(all_rules(), id, &Rule::id);
  const auto has = [&](Words path) { return starts_with_any(saved::at(report, path), {"{", "["}); };
  const auto recorded = [&](std::string_view section, std::string_view what) {
    return saved::at(report, {section, "recorded", what}) == "true";
  };
  const bool has_device = saved::number_at(report, {"trace", "device", "ops"}) > 0;
  if (id == "graph-break") return recorded("compile", "graph_breaks");
  if (is_any(id, {"recompile", "static-shapes", "recompile-limit"})) return recorded("compile", "recompiles");
  if (id == "cold-cache") return has({"compile", "cache"});
  if (id == "slow-tracing") return !json::items(saved::at(report, {"compile", "phases"})).empty();
  if (id == "futile-autotuning" && saved::number_at(report, {"compile", "autotune", "total_s"})) return true;
  if (rule.find_in_compile != nullptr && rule.find == nullptr)
    return !json::items(saved::at(report, {"compile", "frames"})).empty();
  if (id == "memory-growth") return recorded("trace", "memory");
  if (id == "slow-operator")
    return recorded("trace", "shapes") && saved::number_at(report, {"trace", "efficiency", "peak_tflop_per_s"});
  const bool needs_no_device = is_any(id, {"host-overhead", "input-pipeline", "compile-in-window", "slow-first-step"});
  return (rule.find != nullptr && has({"trace"}) && (has_device || needs_no_device)) ||
         (rule.find_in_audit != nullptr && has({"audit"})) || (rule.find_in_compile != nullptr && has({"compile"})) ||
         (rule.find_in_profile != nullptr && (has({"tables"}) || (has({"trace"}) && !has_device)));
}

bool has_a_rank_of(const Finding& finding, const ComparedRun& own, const ComparedRun& other) {
  const std::vector<std::int64_t> there = saved::ranks_in(other.report);
  const std::vector<std::int64_t> here = finding.ranks.empty() ? saved::ranks_in(own.report) : finding.ranks;
  const bool compares_two_ranks = finding.ranks.empty() && there.size() == 1;
  return compares_two_ranks || here.empty() || there.empty() || std::ranges::find_first_of(here, there) != here.end();
}

// Whether a table's finding would go away merely by cutting off the rows that the other table lacks.
bool rests_on_cut_rows(const Finding& finding, const ComparedRun& own, const ComparedRun& other) {
  if (!json::member(other.report, "tables").starts_with('[') || json::member(other.report, "trace").starts_with('{'))
    return false;
  constexpr double kWholePct = 99.9;  // Its figures are rounded.
  const auto is_whole = [&](std::string_view table) { return saved::number_at(table, {"covered_pct"}) >= kWholePct; };
  if (std::ranges::all_of(json::items(json::member(other.report, "tables")), is_whole)) return false;
  if (!own.live || !other.live) return true;
  std::set<std::string_view> shown;
  for (const OperatorTable& table : other.live->logs.tables) {
    for (const TableRow& row : table.rows) shown.insert(row.name);
  }
  const auto survives = [&](OperatorProfile profile) {
    std::erase_if(profile.rows, [&](const ProfileRow& row) { return !shown.contains(row.name); });
    return std::ranges::any_of(find_all(&Rule::find_in_profile, profile),
                               [&](const Finding& one) { return key_of(one, false) == key_of(finding, false); });
  };
  if (const Analysis* const analysis = judged_run_of(own)) return !survives(profile_of(*analysis));
  return std::ranges::none_of(own.live->logs.tables,
                              [&](const OperatorTable& one) { return survives(profile_of(one)); });
}

bool host_work_lasts(const Finding& finding, const Analysis& here, const Analysis& there) {
  const auto identity = [](const Trace& trace, const HostWork& code) {
    const std::optional<SourceLine> site = site_of(trace, code.place);
    const StringId name = code.names.empty() ? kNone<StringId> : code.names.front();
    const bool is_frame = known(name) && !trace.names[name].function.empty();
    return std::array{site ? site->function : "", steady_name(trace.text(code.place.label)),
                      steady_name(is_frame ? trace.names[name].function : trace.text(name))};
  };
  const auto code = std::ranges::find_if(here.host_work().list, [&](const HostWork& one) {
    return one.time == finding.observed && site_of(here.trace, one.place) == finding.site;
  });
  if (code == here.host_work().list.end()) return false;
  return std::ranges::any_of(there.host_work().list, [&](const HostWork& one) {
    return one.time >= code->time / 2 && identity(there.trace, one) == identity(here.trace, *code);
  });
}

bool loading_lasts(const Analysis& here, const Analysis& there) {
  const auto cost = [](const Analysis& run) {
    const IntervalSet loading = time_of(run.landmarks.data_loading);
    const Nanos time = run.has_device() ? run.gaps.host_idle.overlap(loading) : loading.length();
    return time / std::max<Nanos>(1, std::ssize(run.landmarks.data_loading));
  };
  return cost(there) > 0 && cost(there) >= cost(here) / 2;
}

bool slow_operator_lasts(const Finding& finding, const Analysis& here, const Analysis& there) {
  const auto rate = std::ranges::find(here.efficiency.operators, finding.observed, &OperatorRate::time);
  if (rate == here.efficiency.operators.end()) return false;
  return std::ranges::any_of(there.efficiency.operators, [&](const OperatorRate& one) {
    return there.trace.text(one.name) == here.trace.text(rate->name) && one.peak_pct &&
           one.peak_pct < 1.5 * rate->peak_pct.value_or(0) &&
           input_shapes(there.trace, one) == input_shapes(here.trace, *rate);
  });
}

}  // namespace

bool is_only_unreported(const Finding& finding, const ComparedRun& own, const ComparedRun& other) {
  const Analysis* const here = judged_run_of(own);
  const Analysis* const there = judged_run_of(other);
  if (here == nullptr || there == nullptr) return false;
  if (finding.rule == "input-pipeline")
    return std::ranges::count(saved::findings_in(other.report), finding.rule, &Finding::rule) == 0 &&
           loading_lasts(*here, *there);
  if (finding.rule == "slow-operator") return slow_operator_lasts(finding, *here, *there);
  return finding.rule == "host-overhead" && host_work_lasts(finding, *here, *there);
}

bool could_have_shown(const Finding& finding, const ComparedRun& own, const ComparedRun& other) {
  return could_show(other.report, finding.rule) && has_a_rank_of(finding, own, other) &&
         !rests_on_cut_rows(finding, own, other);
}

}  // namespace hotstep
