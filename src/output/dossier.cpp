#include "output/dossier.h"

#include "base/text.h"
#include "output/compile.h"
#include "output/json.h"
#include "output/ranks.h"
#include "output/table.h"
#include "output/text.h"

namespace hotstep {

void write_dossier(JsonWriter& json, std::string_view key, const Dossier& dossier) {
  json.object(key, [&] {
    write_preamble(json, dossier.warnings());
    const RunResult* const run = dossier.main_run();
    write_findings(json, dossier.findings());
    if (run != nullptr && run->report) write_trace_section(json, *run->report);
    if (run != nullptr && run->audit) write_audit(json, *run->audit);
    if (const CompileReport* compile = dossier.main_compile()) write_compile(json, *compile);
    if (dossier.ranks) write_ranks(json, *dossier.ranks);
    write_compile_profiles(json, dossier);
    write_pipeline_runs(json, dossier);
    if (!dossier.tables.empty())
      json.objects("tables", dossier.tables, [&](const TableReport& table) { write_table_report(json, table); });
  });
}

std::string dossier_json(const Dossier& dossier) {
  JsonWriter json;
  write_dossier(json, {}, dossier);
  return json.finish();
}

std::string dossier_text(const Dossier& dossier, const TextOptions& options) {
  Page page(options);
  if (dossier.ranks) write_ranks(page, *dossier.ranks);
  for (const RunResult& run : dossier.runs) {
    const Recording& recording = run.recording;
    if (dossier.ranks && !recording.pipeline && run.trace) continue;
    write_heading(page, run);
    if (run.report)
      write_report(page, *run.report, recording.trace == "-" ? "standard input" : file_name(recording.trace));
    if (run.report && recording.pipeline) write_profile_facts(page, run);
    if (run.audit) write_audit(page, *run.audit, run.audit_has_findings(), !run.report);
    if (run.compile) write_compile(page, *run.compile);
    if (recording.benchmark && recording.pipeline) write_benchmark(page, *recording.pipeline, *recording.benchmark);
    page.gap();
  }
  for (const ModePair& pair : dossier.mode_pairs()) write_side_by_side(page, pair);
  write_compile_profiles(page, dossier);
  if (dossier.loose_compile) write_compile(page, *dossier.loose_compile);
  for (const TableReport& table : dossier.tables) write_table_report(page, table);
  if (!options.verbose && dossier.main_run() != nullptr && dossier.main_run()->report)
    page.closing_line({"--verbose shows the rest; `hotstep explain RULE` describes a rule.", Tone::kFaint});
  return page.finish();
}

}  // namespace hotstep
