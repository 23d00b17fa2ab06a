// Busy and idle time, for all devices together, each device and each stream.
#pragma once

#include "model/trace.h"

namespace hotstep {

// Every time is a union of intervals, so overlapping work counts once.
struct DeviceTime {
  std::size_t ops = 0;
  std::size_t kernels = 0;
  Nanos busy = 0;
  Nanos idle = 0;  // The wall time minus `busy`.
  Nanos compute = 0;
  Nanos communication = 0;
  Nanos copy = 0;                   // Memsets too.
  Nanos exposed_communication = 0;  // With no compute beside it.
  Nanos exposed_copy = 0;           // With neither compute nor communication beside it.
};

struct DeviceUse {
  DeviceTime total;
  Column<DeviceId, DeviceTime> devices;
  Column<StreamId, DeviceTime> streams;
  IntervalSet busy;
  IntervalSet compute;
  Nanos unknown = 0;  // The part of `total.idle` in which lost work may have run.
};

[[nodiscard]] DeviceUse measure_device(const Trace& trace);

}  // namespace hotstep
