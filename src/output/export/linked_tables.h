// A trace as flat tables that refer to each other by id, laid out as Arrow lays out columns.
#pragma once

#include <deque>

#include "analysis/analysis.h"

namespace hotstep::views {

class DataColumn {
 public:
  enum class Type : std::uint8_t { kInteger, kReal, kText };

  explicit DataColumn(std::string_view column_name) : name(column_name) {}

  void add_integer(std::optional<std::int64_t> value);
  void add_micros(Nanos time);
  void add_text(std::string_view text);  // An empty one is null.

  std::string_view name;
  Type type = Type::kInteger;
  std::size_t size = 0;
  std::vector<std::uint8_t> validity;  // A bit for each row.
  std::vector<std::int64_t> integers;
  std::vector<double> reals;
  // A text is an index into the distinct texts, which lie end to end as valid UTF-8.
  std::vector<std::int32_t> indices;
  std::vector<std::int64_t> offsets{0};
  std::string characters;

 private:
  void note(bool is_valid);

  StringPool distinct_;
};

using DataTable = std::deque<DataColumn>;

// `name` is spans, device_ops, syncs, gaps, memory or steps. docs/python.md lists the columns.
[[nodiscard]] DataTable build_table(const Analysis& analysis, std::string_view name);

}  // namespace hotstep::views
