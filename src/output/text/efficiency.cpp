// Efficiency by operator, as text.

#include "output/text/text.h"

namespace hotstep {
namespace {

std::string rate_text(double value) {
  if (value > 0 && value < 1e-4) return "<0.0001";
  return value >= 100 ? fmt::format("{:.0f}", value) : fmt::format("{:.{}f}", value, value >= 1 ? 2 : 4);
}

}  // namespace

void write_efficiency(TextLayout& out, const Analysis& analysis, std::size_t most_rows) {
  const Trace& trace = analysis.trace;
  const Efficiency& efficiency = analysis.efficiency;
  Table classes{"lrrr", {"Device work by class", "kernels", "time", "of run"}};
  for (const ClassTime& total : efficiency.classes)
    classes.rows.push_back({name_of(total.kind), format_count(total.kernels), format_time(total.time),
                            format_percent(percent(total.time, trace.wall))});
  out.gap();
  if (!classes.rows.empty()) out.table(classes);
  if (efficiency.operators.empty()) return;

  Table table{"wwrrrrlrr", {"Operator", "inputs", "calls", "time", "TFLOP/s", "TB/s", "bound", "of peak", "id"}};
  for (const OperatorRate& rate : first(efficiency.operators, most_rows)) {
    table.rows.push_back({trace.text(rate.name), input_shapes(trace, rate), format_count(rate.calls),
                          format_time(rate.time), rate_text(rate.tflops()), rate_text(rate.terabytes()),
                          rate.compute_bound ? rate.limit() : "?", rate.peak_pct ? format_percent(*rate.peak_pct) : "?",
                          std::to_string(rate.id)});
  }
  out.gap();
  out.table(table);
  out.paragraph("  ", {efficiency.peak_compute && efficiency.peak_bandwidth
                           ? fmt::format("Peak: {:g} TFLOP/s on 16-bit types, and {:g} TB/s.", *efficiency.peak_compute,
                                         *efficiency.peak_bandwidth)
                           : "The device's peak is not known; pass --peak-tflops and --peak-tbps.",
                       Tone::kFaint});
}

}  // namespace hotstep
