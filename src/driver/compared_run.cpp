#include <fmt/format.h>

#include "base/error.h"
#include "compare/saved.h"
#include "driver/inputs.h"
#include "output/json/json.h"

namespace hotstep {
namespace {

constexpr std::int64_t kNewestSchema = 1;

Inputs open_run(const std::vector<std::string>& paths, InputOptions options) {
  options.paths = paths;
  options.takes_saved_report = paths.size() == 1;
  return Inputs(std::move(options));
}

ComparedRun run_of(Inputs& inputs, const std::string& path) {
  if (!inputs.saved_report().empty()) return {std::string(file_name(path)), inputs.saved_report()};
  auto report = std::make_unique<Report>();
  inputs.fill(*report);
  const bool left_out_runs = (inputs.left_out_traces() && !report->ranks) || report->holds_unrelated_runs();
  return {report->title, to_json(*report), std::move(report), inputs.remarks(), left_out_runs};
}

// A report with no word of that cost is from a release that never took it out.
bool holds_profiler_cost(std::string_view report) {
  const std::string_view cost = saved::at(report, {"trace", "profiler_cost"});
  if (cost.empty()) return json::member(report, "trace").starts_with('{');
  return json::member(cost, "taken_out") != "true" && saved::number_at(cost, {"host_us"}) > 0 &&
         saved::number_at(cost, {"unprofiled_us"});
}

}  // namespace

void Inputs::read_saved_report(Source& source) {
  const std::string report(trim(source.read_all(options_.max_memory_mib << 20U)));
  if (const json::Scanned scanned = json::scan_value(report, 0); !scanned.sound() || scanned.end != report.size())
    throw Error("the saved report is cut short or damaged; save it again");
  if (json::to_integer(json::member(report, "schema")) > kNewestSchema)
    throw Error("the saved report is from a newer hotstep; upgrade this one");
  if (!json::member(report, "findings").starts_with('['))
    throw Error("it is hotstep's JSON, but not that of `hotstep report`");
  saved_report_ = report;
}

ComparedRun read_compared_run(const std::vector<std::string>& paths, InputOptions options) {
  Inputs inputs = open_run(paths, std::move(options));
  return run_of(inputs, paths.front());
}

std::array<ComparedRun, 2> read_compared_runs(const std::array<std::string, 2>& paths, const InputOptions& options) {
  std::array inputs{open_run({paths[0]}, options), open_run({paths[1]}, options)};
  for (const std::size_t at : {0U, 1U}) {
    if (holds_profiler_cost(inputs.at(1 - at).saved_report())) inputs.at(at).keep_profiler_cost();
  }
  return {run_of(inputs[0], paths[0]), run_of(inputs[1], paths[1])};
}

}  // namespace hotstep
