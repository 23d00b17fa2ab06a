// The few top-level keys that a report uses. All others are dropped here: some hold the user's environment.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "import/faults.h"
#include "model/trace.h"

namespace hotstep::kineto {

struct Metadata {
  std::map<std::string, std::string, std::less<>> device_names;  // By device index.
  std::optional<std::int64_t> rank;
  std::optional<std::int64_t> world_size;
  std::optional<std::size_t> whole_profiler_steps;
  std::optional<Scheduling> scheduling;
  Vendor vendor = Vendor::kUnknown;
  Nanos base_time = 0;
  bool profiled_memory = false;
  // These hint at the version of torch.
  bool base_time_comes_first = false;
  bool has_host_name = false;
  bool has_trace_id = false;

  // The text before the `traceEvents` key.
  void read_header(std::string_view text, FaultLog& faults);
  // The text after the event list, which lies at `offset`.
  void read_trailer(std::string_view text, std::uint64_t offset, bool in_object, FaultLog& faults);
};

}  // namespace hotstep::kineto
