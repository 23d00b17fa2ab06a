// The few top-level keys that a report uses. All others are dropped here: some hold the user's environment.
#pragma once

#include "import/kineto/batch.h"

namespace hotstep::kineto {

struct TopLevelKeys : Metadata {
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
