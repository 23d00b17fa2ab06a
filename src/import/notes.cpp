#include "import/notes.h"

#include "base/error.h"
#include "base/text.h"
#include "import/compile/readers.h"
#include "import/table/reader.h"
#include "io/sniff.h"

namespace hotstep {

bool may_be_trace(std::string_view head) {
  const std::string_view text = trim(head);
  if (compile::is_cprofile(head) || text::is_notebook(text) || text.starts_with('<')) return false;
  if (text.empty() || describe_foreign_format(head) || contains(text, "\"traceEvents\"")) return true;
  const std::string_view rest = trim(text.substr(1));
  if (text.starts_with('{')) return rest.empty() || starts_with_any(rest, {"\"", "}"});
  return text.starts_with('[') && (rest.empty() || starts_with_any(rest, {"{", "]"}));
}

bool is_surely_trace(std::string_view head) {
  return may_be_trace(head) && !describe_foreign_format(head) && !contains(head, "\"hotstep-run\"") &&
         contains_any(head, {"\"traceEvents\"", "\"schemaVersion\"", "\"deviceProperties\"", "\"ph\""});
}

bool read_notes(std::string bytes, Notes& notes) {
  CompileLog& log = notes.compile;
  if (compile::is_cprofile(bytes)) {
    compile::read_cprofile(bytes, log, notes.warnings);
    if (log.functions.empty()) throw Error("it is a cProfile file, but cut short before its first function");
    return true;
  }
  const std::string plain = text::plain_text(std::move(bytes));
  text::Lines lines = text::split(plain, "\n");
  const auto amounts = [&] { return std::tuple(notes.tables.size(), log.processes.size(), log.profiled_window); };
  const auto before = amounts();
  compile::read_structured_log(lines, log, notes.warnings);
  compile::read_text_log(lines, log, notes.warnings);
  const bool has_functions = compile::read_pstats_text(lines, log, notes.warnings);
  const bool has_bytecodes = compile::read_bytecode_list(lines, log);
  const std::size_t warnings = notes.warnings.size();
  std::ranges::move(table::read_tables(lines, notes.warnings), std::back_inserter(notes.tables));
  if (has_functions || has_bytecodes || amounts() != before) return true;
  if (notes.warnings.size() > warnings) throw Error("it holds an operator table, but not one whole row of it");
  return false;
}

}  // namespace hotstep
