// Finds the runtime calls in which the host waited for the device, and what each waited for.
#pragma once

#include <span>

#include "analysis/device/submissions.h"

namespace hotstep {

struct Wait {
  CallId call;
  std::uint32_t first_awaited;
  std::uint32_t awaited_count;
};

struct Waits {
  std::vector<Wait> list;  // By call.
  std::vector<DeviceOpId> awaited;

  // The last operation of each stream that had to end before the call could return.
  [[nodiscard]] std::span<const DeviceOpId> awaited_by(const Wait& wait) const {
    return std::span(awaited).subspan(wait.first_awaited, wait.awaited_count);
  }
};

[[nodiscard]] Waits find_waits(const Trace& trace, const Submissions& submissions);

[[nodiscard]] const SyncHint* hint_for(const Trace& trace, CallId call);

// The last operation that `stream` had been given when `call` was made.
[[nodiscard]] DeviceOpId last_op_before(const Trace& trace, StreamId stream, CallId call);

}  // namespace hotstep
