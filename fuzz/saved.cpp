// Any bytes, as a saved report, through diff and check.
#include "base/error.h"
#include "checks.h"
#include "output/json/json.h"
#include "output/text/text.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace hotstep;
  try {
    const ComparedRun run{"saved", read_summary({data, size})};
    const Diff diff = make_diff(run, run);
    require(diff.fixed.empty() && diff.added.empty());
    require_printable(diff_text(diff, {.verbose = true}));
    std::ignore = diff_json(diff, run, run);
    require_printable(check_text(check_limits(run.summary, &run.summary, {}).checks, {}));
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
