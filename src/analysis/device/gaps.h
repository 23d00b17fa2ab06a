// Assigns every moment of device idle time to what the host was doing then.
#pragma once

#include "analysis/device/busy_time.h"
#include "analysis/loop/phases.h"

namespace hotstep {

enum class IdleCause : std::uint8_t {
  kHost,     // The next device operation had not been launched yet.
  kQueued,   // It had: the device was between operations, or waiting for another stream or rank.
  kUnknown,  // Work that the trace lacks may have run.
};
[[nodiscard]] inline std::string_view name_of(IdleCause cause) {
  return name_among(cause, {"host", "queued", "unknown"});
}

struct IdleShare {
  IdleCause cause = IdleCause::kHost;
  std::size_t phase = 0;
  Place place;
  StringId op = kNone<StringId>;  // The outermost operator; set only where the place has no site.
  Nanos time = 0;
};

inline constexpr Nanos kLongGap = 100 * kMicrosecond;

struct Gaps {
  std::vector<IdleShare> shares;  // Longest first. They add up to the idle time.
  IntervalSet host_idle;          // When the cause was the host.
  Nanos host = 0;
  Nanos queued = 0;
  Nanos unknown = 0;
  std::vector<Nanos> host_by_phase;
  // Gaps between two device operations that are longer than kLongGap.
  std::size_t long_count = 0;
  Nanos long_time = 0;
  Nanos longest = 0;
};

[[nodiscard]] Gaps explain_gaps(const Trace& trace, const Locator& locator, const Phases& phases);

}  // namespace hotstep
