#include "output/ranks.h"

#include <fmt/format.h>

#include "base/stats.h"
#include "base/text.h"
#include "base/units.h"
#include "output/json.h"
#include "output/text.h"
#include "output/words.h"

namespace hotstep {

std::string rank_summary(const Report& report, const std::string& path,
                         const std::vector<std::string>& matched_phases) {
  const Analysis& analysis = report.analysis;
  JsonWriter json(JsonWriter::Form::kSummary);
  json.object({}, [&] {
    write_preamble(json, analysis.trace.warnings);
    json.field("path", path);
    json.strings("matched_phases", matched_phases);
    json.field("world_size", analysis.trace.world_size);
    json.field("epoch_ns", analysis.trace.epoch);
    const std::optional<Nanos> exposed =
        analysis.has_device() ? analysis.device.total.exposed_communication : exposed_on_host(analysis);
    json.time("exposed_us", exposed);
    json.objects("collectives", find_collectives(analysis), [&](const Collective& one) {
      json.field("group", one.group);
      json.field("name", one.name);
      json.field("start_us", Micros{one.start});
      json.field("duration_us", Micros{one.length()});
      json.field("step", one.step);
    });
    write_findings(json, report.findings);
    write_trace_section(json, report);
  });
  std::string summary = json.finish();
  summary.shrink_to_fit();
  return summary;
}

std::string failed_rank_summary(std::string_view error, const std::string& path) {
  JsonWriter json(JsonWriter::Form::kCompact);
  json.object({}, [&] {
    json.field("path", path);
    json.field("error", error);
  });
  return json.finish();
}

void write_ranks(JsonWriter& json, const Ranks& all) {
  json.values("ranks", all.ranks, [&](const Rank& one) { json.raw({}, one.trace); });
  json.object("across_ranks", [&] {
    json.field("summary", all.summary);
    json.strings("notes", all.notes);
    json.objects("communication", all.ranks, [&](const Rank& one) {
      json.field("rank", one.rank);
      json.field("file", file_name(one.path));
      json.time("exposed_us", one.exposed_communication);
      json.time("waiting_us", one.waiting);
    });
    json.objects("stragglers", all.stragglers, [&](const Straggler& one) {
      json.field("step", one.step);
      json.field("rank", one.rank);
      json.field("lag_us", Micros{one.lag});
    });
    json.objects("collectives", all.collectives, [&](const MatchedCollective& one) {
      json.field("group", one.group);
      json.field("name", one.name);
      json.field("count", one.count);
      json.field("waiting_us", Micros{one.waiting});
      json.field("transfer_us", Micros{one.transfer});
      json.field_if(one.waiting > 0, "last_rank", one.last_rank);
    });
  });
}

void write_ranks(Page& page, const Ranks& all) {
  const auto time = [](std::optional<Nanos> value) { return value ? format_time(*value) : "?"; };
  page.paragraph({"Ranks: ", Tone::kStrong}, all.summary);
  page.gap();
  page.line({findings_heading(all.findings), Tone::kStrong});
  write_finding_list(page, all.findings, nullptr);
  Table ranks{"llrrrrr", {"Rank", "verdict", "wall", "a step", "device busy", "exposed comm.", "waiting"}};
  for (const Rank& one : first(all.ranks, page.rows(16, all.ranks.size())))
    ranks.rows.push_back({std::to_string(*one.rank), one.verdict, format_time(one.wall), time(true_median(one.steps)),
                          time(one.busy), time(one.exposed_communication), time(one.waiting)});
  page.table(ranks, all.ranks.size());
  Table collectives{"wwrrrr", {"Collective", "group", "matched", "transfer", "waiting", "mostly for rank"}};
  for (const MatchedCollective& one : first(all.collectives, page.rows(6, 100)))
    collectives.rows.push_back({one.name, one.group, format_count(one.count), format_time(one.transfer),
                                format_time(one.waiting), one.waiting > 0 ? std::to_string(one.last_rank) : ""});
  page.table(collectives, all.collectives.size());
  Table steps{"lrr", {"Step", "straggler", "lag"}};
  std::vector<Straggler> worst = all.stragglers;
  std::erase_if(worst, [](const Straggler& one) { return one.lag == 0; });
  std::ranges::stable_sort(worst, std::greater{}, &Straggler::lag);
  for (const Straggler& one : first(worst, page.rows(6, 200)))
    steps.rows.push_back({std::to_string(one.step), fmt::format("rank {}", one.rank), format_time(one.lag)});
  page.table(steps, worst.size());
  page.gap();
  for (const std::string& note : all.notes) page.paragraph("", {note, Tone::kFaint});
}

}  // namespace hotstep
