// Any bytes, through the reader to every kind of output. The reader may refuse them; what it accepts must give a
// report.
#include "rules/report.h"

#include <numeric>

#include "analysis/table/averages.h"
#include "base/error.h"
#include "checks.h"
#include "import/kineto/reader.h"
#include "output/dossier.h"
#include "output/table.h"
#include "output/text.h"

namespace {

void require_sums(const hotstep::Analysis& analysis) {
  hotstep::Nanos host = 0;
  for (const hotstep::Phase& phase : analysis.phases.list) host += phase.load.host;
  require(host == analysis.trace.wall);
  const hotstep::Gaps& gaps = analysis.gaps;
  require(!analysis.has_device() || gaps.host + gaps.queued + gaps.unknown == analysis.device.total.idle);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace hotstep;
  bool was_read = false;
  try {
    Trace trace = kineto::read_trace(std::make_unique<MemorySource>(std::string_view(data, size)),
                                     {.max_memory_mib = 64, .run_bytes = 512, .keep_log = true});
    was_read = true;
    Dossier dossier;
    const Report& report = dossier.add_run({}, std::move(trace));
    const Analysis& analysis = report.analysis;
    require_sums(analysis);
    require_sums(report.baseline->analysis());
    require_printable(table_text(table::key_averages(analysis.trace, {.percentiles = true}, {}), {}));
    if (report.replay) {
      const replay::CriticalPath path = report.critical_path();
      require(std::accumulate(path.totals.begin(), path.totals.end(), Nanos{0}) ==
              report.baseline->model().fidelity().replayed);
      require_printable(whatif_text(make_whatif(*report.baseline, report.replay->all_edits), {}));
    }
    require_printable(dossier_json(dossier));
    require_printable(dossier_text(dossier, {.verbose = size % 2 == 0}));
    require_printable(warnings_text(dossier.warnings(), {}));
  } catch (const Error&) {
    require(!was_read);
  }
  return 0;
}
