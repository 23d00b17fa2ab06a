// A table in the manner of torch's key_averages(): worked out from a trace, or pasted as text.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>
#include "model/names.h"

namespace hotstep {

// Times are microseconds in doubles, as in torch. A figure is absent when a pasted table lacks its column.
struct TableRow {
  std::string name;
  std::string group;  // The shapes, site or module that it is grouped by.
  std::uint64_t calls = 0;
  std::optional<double> self_cpu;
  std::optional<double> cpu_total;
  std::optional<double> self_device;
  std::optional<double> device_total;
  std::optional<double> cpu_memory;
  std::optional<double> self_cpu_memory;
  std::optional<double> device_memory;
  std::optional<double> self_device_memory;
  // As a pasted table gives them; otherwise they follow from the totals.
  std::optional<double> self_cpu_pct;
  std::optional<double> cpu_total_pct;
  std::optional<double> self_device_pct;
  std::optional<std::array<double, 3>> percentiles;  // Of one call's total: the 50th, 90th and 99th.
  bool on_device = false;
  bool holds_kernels = false;  // On the device, a pasted label's time is that of the kernels under it.
  bool is_async = false;
  bool name_is_cut = false;
  Tags tags;  // Set in a pasted table.
};

struct OperatorTable {
  std::vector<TableRow> rows;
  std::string device;                    // As the columns spell it, such as CUDA. Empty when it is not known.
  std::string group_title;               // Empty without grouping.
  std::optional<double> self_cpu_total;  // Over all rows, even those that a pasted table left out.
  std::optional<double> self_device_total;
  bool has_memory = false;
  bool old_memory_units = false;  // Kb for KB.
  std::size_t line = 0;           // Where a pasted table starts; 0 for one from a trace.
};

}  // namespace hotstep
