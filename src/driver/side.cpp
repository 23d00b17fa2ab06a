#include <fmt/format.h>

#include "base/error.h"
#include "compare/saved.h"
#include "driver/inputs.h"
#include "io/system.h"
#include "io/unwrap.h"
#include "io/write.h"
#include "output/dossier.h"

namespace hotstep {
namespace {

constexpr std::int64_t kNewestSchema = 1;

// Empty when the file is anything else.
std::string read_saved_report(const std::string& path, const InputOptions& options) {
  const std::unique_ptr<PeekableSource> source = unwrap(open_file(path));
  if (!saved::is_report(source->head())) return "";
  for (const std::string& output : options.outputs) refuse_to_overwrite(path, output);
  const std::string report(trim(source->read_all(options.max_memory_mib << 20U)));
  if (const json::Scanned scanned = json::scan_value(report, 0); !scanned.sound() || scanned.end != report.size())
    throw Error("the saved report is cut short or damaged; save it again");
  if (json::to_integer(json::member(report, "schema")) > kNewestSchema)
    throw Error("the saved report is from a newer hotstep; upgrade this one");
  if (!json::member(report, "findings").starts_with('['))
    throw Error("it is hotstep's JSON, but not that of `hotstep report`");
  return report;
}

}  // namespace

Side read_side(const std::vector<std::string>& paths, InputOptions options) {
  Side side{std::string(file_name(paths.front()))};
  if (paths.size() == 1 && is_regular_file(paths.front()))
    naming_failures(paths.front(), [&] { side.report = read_saved_report(paths.front(), options); });
  if (!side.report.empty()) return side;
  options.paths = paths;
  side.dossier = std::make_unique<Dossier>();
  Inputs(std::move(options)).fill(*side.dossier);
  side.name = side.dossier->title;
  side.report = dossier_json(*side.dossier);
  return side;
}

}  // namespace hotstep
