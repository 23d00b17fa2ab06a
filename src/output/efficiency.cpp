// Efficiency by operator, as JSON and as text.
#include <fmt/format.h>

#include "base/stats.h"
#include "base/units.h"
#include "output/json.h"
#include "output/table.h"
#include "output/words.h"

namespace hotstep {
namespace {

std::string_view limit_of(const OperatorRate& rate) { return rate.compute_bound == true ? "compute" : "memory"; }

std::string rate_text(double value) {
  if (value > 0 && value < 1e-4) return "<0.0001";
  return value >= 100 ? fmt::format("{:.0f}", value) : fmt::format("{:.{}f}", value, value >= 1 ? 2 : 4);
}

}  // namespace

void write_efficiency(JsonWriter& json, const Analysis& analysis, std::size_t most_rows) {
  const Trace& trace = analysis.trace;
  const Efficiency& efficiency = analysis.efficiency;
  json.object("efficiency", [&] {
    json.field("peak_tflop_per_s", efficiency.peak_compute);
    json.field("peak_tb_per_s", efficiency.peak_bandwidth);
    json.objects("classes", efficiency.classes, [&](const ClassTime& total) {
      json.field("class", name_of(total.kind));
      json.field("kernels", total.kernels);
      json.field("total_us", Micros{total.time});
    });
    std::size_t id = 0;
    json.objects("operators", first(efficiency.operators, most_rows), [&](const OperatorRate& rate) {
      json.field("id", ++id);
      json.field("name", trace.text(rate.name));
      json.field("class", name_of(rate.kind));
      json.field("input_dims", trace.text(rate.inputs.dims));
      json.field("input_types", trace.text(rate.inputs.types));
      write_place(json, trace, rate.place);
      json.field("calls", rate.calls);
      json.field("total_us", Micros{rate.time});
      json.field("flops", Precise{rate.cost.flops});
      json.field("moved_bytes", static_cast<std::int64_t>(rate.cost.bytes));
      json.field("tflop_per_s", Precise{rate.tflops()});
      json.field("tb_per_s", Precise{rate.terabytes()});
      json.field_if(rate.compute_bound.has_value(), "bound", limit_of(rate));
      json.field("peak_pct", rate.peak_pct);
    });
  });
}

void write_efficiency(Page& page, const Analysis& analysis, std::size_t most_rows) {
  const Trace& trace = analysis.trace;
  const Efficiency& efficiency = analysis.efficiency;
  Table classes{"lrrr", {"Device work by class", "kernels", "time", "of run"}};
  for (const ClassTime& total : efficiency.classes)
    classes.rows.push_back({name_of(total.kind), format_count(total.kernels), format_time(total.time),
                            format_percent(percent(total.time, trace.wall))});
  page.gap();
  if (!classes.rows.empty()) page.table(classes);
  if (efficiency.operators.empty()) return;

  Table table{"wwrrrrlrr", {"Operator", "inputs", "calls", "time", "TFLOP/s", "TB/s", "bound", "of peak", "id"}};
  for (const OperatorRate& rate : first(efficiency.operators, most_rows)) {
    table.rows.push_back({trace.text(rate.name), input_shapes(trace, rate), format_count(rate.calls),
                          format_time(rate.time), rate_text(rate.tflops()), rate_text(rate.terabytes()),
                          rate.compute_bound ? limit_of(rate) : "?",
                          rate.peak_pct ? format_percent(*rate.peak_pct) : "?", std::to_string(table.rows.size() + 1)});
  }
  page.gap();
  page.table(table);
  page.paragraph("  ", {efficiency.peak_compute && efficiency.peak_bandwidth
                            ? fmt::format("Peak: {:g} TFLOP/s on 16-bit types, and {:g} TB/s.",
                                          *efficiency.peak_compute, *efficiency.peak_bandwidth)
                            : "The device's peak is not known; pass --peak-tflops and --peak-tbps.",
                        Tone::kFaint});
}

}  // namespace hotstep
