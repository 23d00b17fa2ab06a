#include "output/json/json.h"

namespace hotstep {

std::string rank_summary(const TraceReport& report, const std::string& path,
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
      json.field("point_to_point", one.is_point_to_point);
    });
    write_findings(json, report.findings);
    json.object("trace", [&] { write_trace_fields(json, report); });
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
  json.values("ranks", all.ranks, [&](const Rank& one) { json.raw({}, one.json); });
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

}  // namespace hotstep
