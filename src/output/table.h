// Operator tables in each form.
#pragma once

#include <span>

#include "output/json_writer.h"
#include "output/page.h"
#include "rules/operator_profile.h"

namespace hotstep {

struct TableView {
  std::optional<std::size_t> row_limit;
  std::string name_filter;  // It hides rows, and changes no share.
  bool whole_names = false;

  [[nodiscard]] std::vector<const TableRow*> rows_of(const OperatorTable& table) const;
};

// Byte for byte as torch prints it.
[[nodiscard]] std::string table_text(const OperatorTable& table, const TableView& view);
[[nodiscard]] std::string table_markdown(const OperatorTable& table, const TableView& view);
[[nodiscard]] std::string table_csv(std::span<const OperatorTable> tables, const TableView& view);
[[nodiscard]] std::string table_json(std::span<const OperatorTable> tables, const TableView& view,
                                     const std::vector<Warning>& warnings);

void write_table_report(JsonWriter& json, const TableReport& report);
void write_table_report(Page& page, const TableReport& report);

void write_efficiency(JsonWriter& json, const Analysis& analysis, std::size_t most_rows);
void write_efficiency(Page& page, const Analysis& analysis, std::size_t most_rows);

// A cell that keeps its text in a Markdown table.
[[nodiscard]] std::string markdown_code(std::string_view text);

}  // namespace hotstep
