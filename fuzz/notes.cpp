// Any bytes, through the readers of text to every kind of output. run.py starts it once for each parser, from
// that parser's seeds.
#include "base/error.h"
#include "checks.h"
#include "output/dossier.h"
#include "output/table.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace hotstep;
  Notes notes;
  try {
    if (!read_notes({data, size}, notes)) return 0;
  } catch (const Error&) {
    return 0;
  }
  Dossier dossier;
  dossier.set_notes(std::move(notes));
  require_printable(dossier_json(dossier));
  require_printable(dossier_text(dossier, {.verbose = true}));
  for (const OperatorTable& table : dossier.notes.tables)
    require_printable(table_text(table, {}) + table_markdown(table, {}));
  require_printable(table_csv(dossier.notes.tables, {}));
  return 0;
}
