#include "compare/dossier.h"

#include "base/stats.h"

namespace hotstep {

std::optional<double> RunResult::overhead_pct(Nanos profiled) const {
  if (!recording.pipeline || recording.pipeline->calls.empty()) return std::nullopt;
  const Nanos plain = summarise(recording.pipeline->calls).median;
  return percent(profiled - plain, plain);
}

const Report& Dossier::add_run(Recording recording, Trace trace, const AnalysisOptions& options,
                               std::int64_t project_steps) {
  RunResult& run = runs.emplace_back();
  run.recording = std::move(recording);
  const Analysis& analysis = run.analysis.emplace(run.trace.emplace(std::move(trace)), options);
  return run.report.emplace(make_report(analysis, {options.threads, project_steps}));
}

const RunResult* Dossier::main_run() const {
  const RunResult* newest = nullptr;
  for (const RunResult& run : runs) newest = run.report ? &run : newest;
  return newest;
}

std::vector<ModePair> Dossier::mode_pairs() const {
  const auto profile_in = [](const RunResult& run, std::string_view mode) -> const PipelineRun* {
    const std::optional<PipelineRun>& facts = run.recording.pipeline;
    return run.report && facts && facts->mode == mode ? &*facts : nullptr;
  };
  std::vector<ModePair> pairs;
  for (const RunResult& eager : runs) {
    for (const RunResult& compiled : runs) {
      const PipelineRun* const before = profile_in(eager, "eager");
      const PipelineRun* const after = profile_in(compiled, "compile");
      if (before != nullptr && after != nullptr && before->workload == after->workload)
        pairs.push_back({&eager, &compiled, compare_set_ups(*before, *after, false)});
    }
  }
  return pairs;
}

std::vector<Warning> Dossier::warnings() const {
  std::vector<Warning> all;
  for (const RunResult& run : runs) {
    if (!run.trace) continue;
    for (Warning warning : run.trace->warnings) {
      if (runs.size() > 1) warning.message = run.recording.name + ": " + warning.message;
      all.push_back(std::move(warning));
    }
  }
  return all;
}

}  // namespace hotstep
