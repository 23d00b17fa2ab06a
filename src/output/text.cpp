#include "output/text.h"

#include <fmt/format.h>

#include "base/stats.h"
#include "base/text.h"
#include "base/units.h"
#include "rules/profiler_note.h"

namespace hotstep {
namespace {

std::string hardware_of(const Trace& trace) {
  if (trace.devices.empty() || trace.devices.front().name.empty()) return "";
  const std::string& name = trace.devices.front().name;
  return trace.devices.size() == 1 ? ", " + name : fmt::format(", {} and {} more", name, trace.devices.size() - 1);
}

void write_bound(Page& page, Bound bound, std::string_view scope, const std::string& summary) {
  page.paragraph({capitalised(fmt::format("{}{}: ", name_of(bound), scope)), Tone::kStrong}, summary);
}

void write_verdict(Page& page, const Report& report, std::string_view input) {
  const Trace& trace = report.analysis.trace;
  const Verdict& verdict = report.verdict;
  const Loop& loop = report.analysis.loop;
  const bool leads_with_step = loop.steps.size() > 1 && verdict.step->bound < Bound::kHostOnly;
  if (leads_with_step) {
    write_bound(page, verdict.step->bound,
                loop.source == StepSource::kPattern ? " in a guessed step" : " in a steady step",
                verdict.step->summary);
  }
  write_bound(page, verdict.bound, leads_with_step ? " over the whole run" : "", verdict.summary);
  const std::string rank = trace.rank ? fmt::format(", rank {}", *trace.rank) : "";
  page.paragraph("  ", {fmt::format("{}: {}, {}{}{}", input, format_time(trace.wall), counted(trace.events, "event"),
                                    hardware_of(trace), rank),
                        Tone::kFaint});
  write_profiler_cost(page, *report.baseline);
  if (trace.scheduling && trace.scheduling->was_busy()) {
    page.paragraph(
        "  ",
        {fmt::format("The machine was busy: the host waited for a core for {} of the recording, which is still in "
                     "these figures. Record again with less load.",
                     format_percent(percent(trace.scheduling->waiting_for_core, trace.scheduling->wall))),
         Tone::kCaution});
  }
  if (const auto damage = std::ranges::count_if(trace.warnings, &Warning::is_damage); damage > 0) {
    page.paragraph("  ", {fmt::format("The input is damaged or incomplete: {} on standard error.",
                                      counted(static_cast<std::uint64_t>(damage), "warning")),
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
  if (report.baseline->cost().taken_out && profiler_distorts(*report.baseline)) {
    page.gap();
    page.line({"The measurements below are as recorded, with the profiler's cost in them.", Tone::kFaint});
  }
  write_measurements(page, report.analysis);
  page.gap();
  if (report.replay && page.verbose()) {
    write_critical_path(
        page, report.baseline->cost().taken_out ? "Critical path, without the profiler's cost: " : "Critical path: ",
        report.analysis.trace, report.critical_path(), 15);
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
