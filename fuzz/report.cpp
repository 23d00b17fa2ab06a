// Any bytes, through the reader to every kind of output. The reader may refuse them; what it accepts must give a
// report.
#include "report/trace_report.h"

#include <numeric>

#include "analysis/table/averages.h"
#include "base/error.h"
#include "checks.h"
#include "import/formats.h"
#include "output/json/json.h"
#include "output/text/text.h"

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
    Trace trace = read_trace(std::make_unique<MemorySource>(std::string_view(data, size)),
                             {.max_memory_mib = 64, .chunk_bytes = 512, .keep_log = true});
    was_read = true;
    Report report;
    const TraceReport& on_trace = report.add_run({}, std::move(trace));
    const Analysis& analysis = on_trace.analysis;
    require_sums(analysis);
    require_sums(on_trace.baseline->analysis());
    require_printable(table_text(table::key_averages(analysis.trace, {.percentiles = true}, {}), {}));
    if (on_trace.replay) {
      const replay::CriticalPath path = on_trace.critical_path();
      require(std::accumulate(path.totals.begin(), path.totals.end(), Nanos{0}) ==
              on_trace.baseline->model().fidelity().replayed);
      require_printable(whatif_text(make_whatif(*on_trace.baseline, on_trace.replay->all_edits), {}));
    }
    require_printable(to_json(report));
    require_printable(to_text(report, {.verbose = size % 2 == 0}));
    require_printable(warnings_text(report.warnings(), {}));
  } catch (const Error&) {
    require(!was_read);
  }
  return 0;
}
