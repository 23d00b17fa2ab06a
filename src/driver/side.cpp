#include <fmt/format.h>

#include "base/error.h"
#include "compare/saved.h"
#include "driver/inputs.h"
#include "output/dossier.h"

namespace hotstep {
namespace {

constexpr std::int64_t kNewestSchema = 1;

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

Side read_side(const std::vector<std::string>& paths, InputOptions options) {
  options.paths = paths;
  options.takes_saved_report = paths.size() == 1;
  Inputs inputs(std::move(options));
  if (!inputs.saved_report().empty()) return {std::string(file_name(paths.front())), inputs.saved_report()};
  auto dossier = std::make_unique<Dossier>();
  inputs.fill(*dossier);
  const bool left_out_runs = (inputs.left_out_traces() && !dossier->ranks) || dossier->holds_unrelated_runs();
  return {dossier->title, dossier_json(*dossier), std::move(dossier), inputs.remarks(), left_out_runs};
}

}  // namespace hotstep
