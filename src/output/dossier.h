// The two forms of a whole report.
#pragma once

#include "compare/dossier.h"
#include "output/json_writer.h"
#include "output/page.h"

namespace hotstep {

[[nodiscard]] std::string dossier_json(const Dossier& dossier);
[[nodiscard]] std::string dossier_text(const Dossier& dossier, const TextOptions& options);

void write_dossier(JsonWriter& json, std::string_view key, const Dossier& dossier);

// The parts on runs of `hotstep pipeline`.
void write_pipeline_runs(JsonWriter& json, const Dossier& dossier);
void write_heading(Page& page, const RunResult& run);
void write_profile_facts(Page& page, const RunResult& run);
void write_benchmark(Page& page, const PipelineRun& first, const Benchmark& benchmark);
void write_side_by_side(Page& page, const ModePair& pair);

}  // namespace hotstep
