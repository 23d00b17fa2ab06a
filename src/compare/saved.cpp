#include "compare/saved.h"

#include <cmath>

namespace hotstep::saved {

using json::member;
using json::text_of;

std::string_view at(std::string_view object, Words path) {
  for (const std::string_view key : path) object = member(object, key);
  return object;
}

std::optional<double> number_at(std::string_view object, Words path) {
  const std::optional<double> number = json::to_number(at(object, path));
  return number && std::abs(*number) < 1e15 ? number : std::nullopt;
}

std::optional<Nanos> time_at(std::string_view object, Words path) {
  const std::string_view token = at(object, path);
  return number_at(token, {}) ? json::to_nanos(token) : std::nullopt;
}

bool is_report(std::string_view head) {
  return trim(head).starts_with('{') && contains(head, "\"schema\"") &&
         contains_any(head, {"\"warnings\"", "\"findings\""}) && !contains(head, "\"traceEvents\"");
}

Findings findings_in(std::string_view object) {
  Findings findings;
  for (const std::string_view one : json::items(member(object, "findings"))) {
    const auto text = [&](Words path) { return text_of(at(one, path)); };
    const auto rule = std::ranges::find(all_rules(), text({"rule"}), &Rule::id);
    if (rule == all_rules().end()) continue;
    const std::optional<Nanos> observed = time_at(one, {"observed_us"});
    Finding& finding = findings.emplace_back(Finding{.title = text({"title"}),
                                                     .label = text({"label"}),
                                                     .observed = observed.value_or(0),
                                                     .is_timed = observed.has_value(),
                                                     .evidence = text({"evidence"}),
                                                     .fix = text({"fix"}),
                                                     .unpriced = text({"unpriced_because"}),
                                                     .by_design = member(one, "by_design") == "true",
                                                     .rule = (*rule)->id});
    for (const Severity severity : {Severity::kHigh, Severity::kMedium, Severity::kLow, Severity::kInfo}) {
      if (name_of(severity) == text({"severity"})) finding.severity = severity;
    }
    if (member(one, "site").starts_with('{'))
      finding.site = {text({"site", "file"}),
                      static_cast<std::uint32_t>(json::to_integer(at(one, {"site", "line"})).value_or(0)),
                      text({"site", "function"}), at(one, {"site", "exact"}) == "true"};
    for (const std::string_view rank : json::items(member(one, "ranks")))
      finding.ranks.push_back(json::to_integer(rank).value_or(0));
    const std::vector<std::string_view> words = json::items(member(one, "whatif"));
    for (std::size_t word = 0; word + 1 < words.size(); word += 2)
      finding.edits.push_back(replay::parse_edit(replay::kind_of_flag(text_of(words[word])), text_of(words[word + 1])));
    const std::optional<Nanos> saving = time_at(one, {"saving_us"});
    if (!saving) continue;
    finding.prediction = {.saving = *saving};
    if (const auto once = time_at(one, {"saving_once_us"}))
      finding.prediction->split = {*once, time_at(one, {"saving_per_step_us"}).value_or(0)};
  }
  const std::string_view replay = at(object, {"trace", "replay"});
  const bool is_corrected = at(object, {"trace", "profiler_cost", "taken_out"}) == "true";
  const Nanos wall =
      (is_corrected ? time_at(replay, {"baseline_us"}) : time_at(object, {"trace", "wall_us"})).value_or(0);
  const std::optional<std::int64_t> steps = json::to_integer(at(replay, {"projection", "steps"}));
  const std::optional<Nanos> projected_wall = time_at(replay, {"projection", "wall_us"});
  for (Finding& finding : findings) {
    finding.wall = wall;
    const Nanos per_step = finding.prediction && finding.prediction->split ? finding.prediction->split->per_step : 0;
    if (steps > 0 && projected_wall && std::abs(per_step) < kForever / *steps)
      finding.projection = {*steps, *projected_wall};
  }
  return findings;
}

std::vector<std::int64_t> ranks_in(std::string_view report) {
  std::vector<std::string_view> traces = json::items(member(report, "ranks"));
  if (traces.empty()) traces.push_back(member(report, "trace"));
  std::vector<std::int64_t> ranks;
  for (const std::string_view trace : traces) {
    if (const std::optional<std::int64_t> rank = json::to_integer(member(trace, "rank"))) ranks.push_back(*rank);
  }
  return ranks;
}

std::vector<Warning> warnings_in(std::string_view object) {
  std::vector<Warning> warnings;
  for (const std::string_view one : json::items(member(object, "warnings"))) {
    warnings.push_back({text_of(member(one, "code")), text_of(member(one, "message")),
                        member(one, "repaired") == "true",
                        static_cast<std::uint64_t>(json::to_integer(member(one, "count")).value_or(1))});
  }
  return warnings;
}

}  // namespace hotstep::saved
