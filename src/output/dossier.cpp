#include "output/dossier.h"

#include "base/text.h"
#include "output/json.h"
#include "output/text.h"

namespace hotstep {

std::string dossier_json(const Dossier& dossier) {
  JsonWriter json;
  json.object({}, [&] {
    write_preamble(json, dossier.warnings());
    const RunResult* const run = dossier.main_run();
    json.array("findings", [&] {
      if (run != nullptr) write_findings(json, *run->report);
    });
    if (run != nullptr) write_trace_section(json, *run->report);
    write_pipeline_runs(json, dossier);
  });
  return json.finish();
}

std::string dossier_text(const Dossier& dossier, const TextOptions& options) {
  Page page(options);
  for (const RunResult& run : dossier.runs) {
    const Recording& recording = run.recording;
    write_heading(page, run);
    if (run.report)
      write_report(page, *run.report, recording.trace == "-" ? "standard input" : file_name(recording.trace));
    if (run.report && recording.pipeline) write_profile_facts(page, run);
    if (recording.benchmark && recording.pipeline) write_benchmark(page, *recording.pipeline, *recording.benchmark);
    page.gap();
  }
  for (const ModePair& pair : dossier.mode_pairs()) write_side_by_side(page, pair);
  if (!options.verbose && dossier.main_run() != nullptr)
    page.closing_line({"--verbose shows the rest; `hotstep explain RULE` describes a rule.", Tone::kFaint});
  return page.finish();
}

}  // namespace hotstep
