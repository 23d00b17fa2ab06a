// Allocator memory: its peak, its level from step to step, and who asked for it.
#pragma once

#include <optional>

#include "analysis/loop/steps.h"

namespace hotstep {

struct AllocationSite {
  Place place;
  StringId op = kNone<StringId>;
  std::size_t count = 0;
  std::int64_t bytes = 0;  // All of its allocations together.
  std::int64_t largest = 0;
};

struct PoolUse {
  PoolId pool = kNone<PoolId>;
  bool relative = false;  // The trace has no totals, so levels count from the start of the recording.
  std::int64_t peak = 0;
  Nanos peak_time = 0;
  std::optional<std::int64_t> peak_reserved;
  std::int64_t spilled = 0;  // How far the peak lies past the device's size.
  std::vector<std::int64_t> at_step_end;
  // Bytes a step; 0 when flat, and absent with fewer than three steps or calls.
  std::optional<std::int64_t> growth;
  std::vector<AllocationSite> sites;  // By largest single allocation.
};

// Devices first, then by peak. Empty when no memory events were recorded.
[[nodiscard]] std::vector<PoolUse> measure_memory(const Trace& trace, const Locator& locator, const Loop& loop);

}  // namespace hotstep
