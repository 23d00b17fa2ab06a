// Reads every input that is no trace and no manifest. Each is told apart by its content.
#pragma once

#include <string>
#include <vector>

#include "model/compile_log.h"
#include "model/operator_table.h"
#include "model/warning.h"

namespace hotstep {

struct Logs {
  std::vector<OperatorTable> tables;
  CompileLog compile;
  std::vector<Warning> warnings;
};

// Going by its first bytes. Whatever is not plainly text counts, so that the trace reader can say what it is.
[[nodiscard]] bool may_be_trace(std::string_view head);

[[nodiscard]] bool is_surely_trace(std::string_view head);

// Returns whether `bytes` held anything known.
bool read_logs(std::string bytes, Logs& logs);

}  // namespace hotstep
