#include "output/text.h"

#include <fmt/format.h>

#include "base/units.h"

namespace hotstep {
namespace {

std::string hardware_of(const Trace& trace) {
  if (trace.devices.empty() || trace.devices.front().name.empty()) return "";
  const std::string& name = trace.devices.front().name;
  return trace.devices.size() == 1 ? ", " + name : fmt::format(", {} and {} more", name, trace.devices.size() - 1);
}

void write_verdict(Page& page, const Report& report, std::string_view input) {
  const Trace& trace = report.analysis.trace;
  std::string kind(name_of(report.verdict.bound));
  kind.front() = static_cast<char>(kind.front() - 'a' + 'A');
  page.paragraph({kind + ": ", Tone::kStrong}, report.verdict.summary);
  const std::string rank = trace.rank ? fmt::format(", rank {}", *trace.rank) : "";
  page.paragraph("  ", {fmt::format("{}: {}, {}{}{}", input, format_time(trace.wall), counted(trace.events, "event"),
                                    hardware_of(trace), rank),
                        Tone::kFaint});
  if (!trace.warnings.empty()) {
    page.paragraph("  ", {fmt::format("The input is damaged or incomplete: {} on standard error.",
                                      counted(trace.warnings.size(), "warning")),
                          Tone::kCaution});
  }
}

Tone tone_of(Health status) {
  switch (status) {
    case Health::kPass: return Tone::kGood;
    case Health::kWarn: return Tone::kCaution;
    case Health::kFail: return Tone::kBad;
    case Health::kNotRecorded: break;
  }
  return Tone::kFaint;
}

void write_health(Page& page, const Report& report) {
  Table table{"llw", {"Health"}};
  for (const HealthLine& line : report.health) {
    table.rows.push_back({line.check, {name_of(line.status), tone_of(line.status)}, line.detail});
  }
  page.gap();
  page.table(table);
}

}  // namespace

void write_report(Page& page, const Report& report, std::string_view input) {
  write_verdict(page, report, input);
  write_findings(page, report);
  write_health(page, report);
  write_measurements(page, report.analysis);
  page.gap();
  if (report.replay && page.verbose()) {
    write_critical_path(page, "Critical path: ", report.analysis.trace, report.replay->path, 15);
    page.gap();
    page.paragraph({"Model error: ", Tone::kStrong}, fidelity_text(report.replay->fidelity));
    page.gap();
  }
  for (const std::string& note : report.verdict.notes) page.paragraph("", {note, Tone::kFaint});
}

std::string warnings_text(const std::vector<Warning>& warnings, const TextOptions& options) {
  Page page(options);
  for (const Warning& warning : warnings) {
    page.line({fmt::format("hotstep: warning [{}]: {}", warning.code, warning.message), Tone::kCaution});
  }
  return page.finish();
}

}  // namespace hotstep
