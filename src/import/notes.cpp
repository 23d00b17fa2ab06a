#include "import/notes.h"

#include "base/error.h"
#include "base/text.h"
#include "import/table/reader.h"
#include "io/sniff.h"

namespace hotstep {

bool may_be_trace(std::string_view head) {
  const std::string_view text = trim(head);
  if (text::is_notebook(text) || text.starts_with('<')) return false;
  if (text.empty() || describe_foreign_format(head) || contains(text, "\"traceEvents\"")) return true;
  const std::string_view rest = trim(text.substr(1));
  if (text.starts_with('{')) return rest.empty() || starts_with_any(rest, {"\"", "}"});
  return text.starts_with('[') && (rest.empty() || starts_with_any(rest, {"{", "]"}));
}

bool read_notes(std::string bytes, Notes& notes) {
  const std::string plain = text::plain_text(std::move(bytes));
  const text::Lines lines = text::split(plain, "\n");
  const std::size_t warnings = notes.warnings.size();
  std::vector<OperatorTable> tables = table::read_tables(lines, notes.warnings);
  notes.tables.insert(notes.tables.end(), tables.begin(), tables.end());
  if (tables.empty() && notes.warnings.size() > warnings)
    throw Error("it holds an operator table, but not one whole row of it");
  return !tables.empty();
}

}  // namespace hotstep
