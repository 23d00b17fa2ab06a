#include "driver/inputs.h"

namespace hotstep {
namespace {

Inputs open_run(const std::vector<std::string>& paths, InputOptions options) {
  options.paths = paths;
  options.takes_saved_report = paths.size() == 1;
  return Inputs(std::move(options));
}

ComparedRun run_of(Inputs& inputs, const std::string& path) {
  if (inputs.saved_report()) return {std::string(file_name(path)), std::move(*inputs.saved_report())};
  auto report = std::make_unique<Report>();
  inputs.fill(*report);
  const bool left_out_runs = (inputs.left_out_traces() && !report->ranks) || report->holds_unrelated_runs();
  return {report->title, report->summary(), std::move(report), inputs.remarks(), left_out_runs};
}

}  // namespace

ComparedRun read_compared_run(const std::vector<std::string>& paths, InputOptions options) {
  Inputs inputs = open_run(paths, std::move(options));
  return run_of(inputs, paths.front());
}

std::array<ComparedRun, 2> read_compared_runs(const std::array<std::string, 2>& paths, const InputOptions& options) {
  std::array inputs{open_run({paths[0]}, options), open_run({paths[1]}, options)};
  for (const std::size_t at : {0U, 1U}) {
    const std::optional<Summary>& other = inputs.at(1 - at).saved_report();
    if (other && other->trace && other->trace->holds_profiler_cost) inputs.at(at).keep_profiler_cost();
  }
  return {run_of(inputs[0], paths[0]), run_of(inputs[1], paths[1])};
}

}  // namespace hotstep
