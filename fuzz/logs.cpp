// Any bytes, through the readers of text to every kind of output. run.py starts it once for each parser, from
// that parser's seeds.
#include "base/error.h"
#include "checks.h"
#include "output/json/json.h"
#include "output/text/text.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace hotstep;
  Logs logs;
  try {
    if (!read_logs({data, size}, logs)) return 0;
  } catch (const Error&) {
    return 0;
  }
  Report report;
  report.set_logs(std::move(logs));
  require_printable(to_json(report));
  require_printable(to_text(report, {.verbose = true}));
  for (const OperatorTable& table : report.logs.tables)
    require_printable(table_text(table, {}) + table_markdown(table, {}));
  require_printable(table_csv(report.logs.tables, {}));
  return 0;
}
