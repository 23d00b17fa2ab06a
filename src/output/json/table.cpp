// Operator tables for programs: JSON and CSV.
#include "output/json/json.h"

namespace hotstep {
namespace {

using Figure = std::pair<std::string_view, std::optional<double>>;

std::vector<Figure> times_of(const OperatorTable& table, const TableRow& row) {
  const auto on_device = [&](std::optional<double> time) { return table.device.empty() ? std::nullopt : time; };
  std::vector<Figure> times{{"self_cpu_us", row.self_cpu},
                            {"cpu_total_us", row.cpu_total},
                            {"self_device_us", on_device(row.self_device)},
                            {"device_total_us", on_device(row.device_total)}};
  if (const auto& all = row.percentiles)
    times.insert(times.end(), {{"p50_us", all->at(0)}, {"p90_us", all->at(1)}, {"p99_us", all->at(2)}});
  return times;
}

std::vector<Figure> sizes_of(const OperatorTable& table, const TableRow& row) {
  const auto recorded = [&](std::optional<double> bytes) { return table.has_memory ? bytes : std::nullopt; };
  return {{"cpu_memory_bytes", recorded(row.cpu_memory)},
          {"self_cpu_memory_bytes", recorded(row.self_cpu_memory)},
          {"device_memory_bytes", recorded(row.device_memory)},
          {"self_device_memory_bytes", recorded(row.self_device_memory)}};
}

// A spreadsheet would take a text that starts like a formula or a number for one.
std::string csv_text(std::string_view text) {
  std::string cell = "\"";
  if (!text.empty() && (is_digit(text.front()) || contains("=+-@ .", text.substr(0, 1)))) cell += '\'';
  for (const char c : printable(text)) cell.append(c == '"' ? 2 : 1, c);
  return cell + '"';
}

void write_totals(JsonWriter& json, const OperatorTable& table) {
  json.field_if(table.line > 0, "line", table.line);
  json.field_if(!table.device.empty(), "device", table.device);
  json.field("self_cpu_total_us", table.self_cpu_total);
  json.field_if(!table.device.empty(), "self_device_total_us", table.self_device_total);
}

void write_rows(JsonWriter& json, const OperatorTable& table, const table::View& view) {
  write_totals(json, table);
  json.objects("rows", view.rows_of(table), [&](const TableRow* row) {
    json.field("name", row->name);
    json.field("name_is_cut", row->name_is_cut);
    json.field_if(!row->group.empty(), "group", row->group);
    json.field("on_device", row->on_device);
    json.field_if(row->calls > 0, "calls", row->calls);
    for (const auto& [key, time] : times_of(table, *row)) json.field(key, time);
    for (const auto& [key, bytes] : sizes_of(table, *row))
      json.field_if(bytes.has_value(), key, static_cast<std::int64_t>(bytes.value_or(0)));
  });
}

}  // namespace

std::string table_csv(std::span<const OperatorTable> tables, const table::View& view) {
  std::string out;
  for (const OperatorTable& table : tables) {
    for (const TableRow* row : view.rows_of(table)) {
      std::string header = "name,group,on_device,calls";
      std::string line = fmt::format("{},{},{:d},{}", csv_text(row->name), csv_text(row->group), row->on_device,
                                     row->calls > 0 ? std::to_string(row->calls) : "");
      for (const auto& [figures, decimals] : {std::pair(times_of(table, *row), 3), {sizes_of(table, *row), 0}}) {
        for (const auto& [key, value] : figures) {
          header += fmt::format(",{}", key);
          line += value ? fmt::format(",{:.{}f}", *value, decimals) : ",";
        }
      }
      if (out.empty()) out = header + ",table\n";
      out += fmt::format("{},{}\n", line, &table - tables.data() + 1);
    }
  }
  return out;
}

std::string table_json(std::span<const OperatorTable> tables, const table::View& view,
                       const std::vector<Warning>& warnings) {
  JsonWriter json;
  json.object({}, [&] {
    write_preamble(json, warnings);
    write_rows(json, tables.front(), view);
    if (tables.size() > 1)
      json.objects("tables", tables, [&](const OperatorTable& table) { write_rows(json, table, view); });
  });
  return json.finish();
}

void write_table_report(JsonWriter& json, const TableReport& report) {
  json.field("summary", report.summary);
  json.field("covered_pct", report.covered_pct);
  write_findings(json, report.findings);
  write_rows(json, report.table, {});
}

}  // namespace hotstep
