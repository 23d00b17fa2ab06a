#include "output/json.h"

namespace hotstep {

void write_preamble(JsonWriter& json, const std::vector<Warning>& warnings) {
  json.field("schema", 1);
  json.objects("warnings", warnings, [&](const Warning& warning) {
    json.field("code", warning.code);
    json.field("message", warning.message);
    json.field("repaired", warning.repaired);
    json.field("count", warning.count);
  });
}

void write_place(JsonWriter& json, const Trace& trace, const Place& place) {
  if (const std::optional<Site> site = site_of(trace, place)) {
    json.object("site", [&] {
      json.field("file", site->file);
      json.field("line", site->line);
      json.field("function", site->function);
      json.field("exact", site->exact);
    });
  } else {
    json.field("site", std::nullopt);
  }
  json.field_if(known(place.label), "label", trace.text(place.label));
}

std::string report_json(const Report& report) {
  JsonWriter json;
  json.object({}, [&] {
    write_preamble(json, report.analysis.trace.warnings);
    json.values("findings", std::vector<int>{}, [](int) {});
    json.object("trace", [&] { write_trace(json, report); });
  });
  return json.finish();
}

}  // namespace hotstep
