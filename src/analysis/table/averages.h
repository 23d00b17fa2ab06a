// torch's key_averages() from a trace, and ways to narrow and order any such table.
#pragma once

#include "analysis/analysis.h"
#include "model/operator_table.h"

namespace hotstep::table {

enum class Grouping : std::uint8_t { kNone, kShape, kStack, kModule };

struct Query {
  Grouping grouping = Grouping::kNone;
  std::optional<TorchVersion> version;
  std::string phase;
  std::optional<std::size_t> step;
  bool percentiles = false;
};

// The rows to show, and how.
struct View {
  std::optional<std::size_t> row_limit;
  std::string name_filter;  // It hides rows, and changes no share.
  bool whole_names = false;

  [[nodiscard]] std::vector<const TableRow*> rows_of(const OperatorTable& table) const;
};

// The trace must have its log. Throws Error when it cannot answer the query.
[[nodiscard]] OperatorTable key_averages(const Trace& trace, const Query& query, const AnalysisOptions& options);

// Stable and descending. `key` is spelled as in torch. Throws Error for a key that the table does not have.
void sort_by(OperatorTable& table, const std::string& key);

// From "2.13.0+cpu". Absent for what is no version.
[[nodiscard]] std::optional<TorchVersion> parse_version(std::string_view text);

}  // namespace hotstep::table
