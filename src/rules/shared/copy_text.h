#pragma once

#include <fmt/format.h>

#include "analysis/device/copies.h"
#include "base/units.h"

namespace hotstep {

// The evidence of a finding about copies: bytes, bandwidth and exposed time.
[[nodiscard]] inline std::string describe_copies(const CopyGroup& copies) {
  const std::string moved =
      copies.bytes && copies.time > 0
          ? fmt::format("{} {} at {:.1f} GB/s, in", copies.count == 1 ? "moves" : "move", format_bytes(*copies.bytes),
                        static_cast<double>(*copies.bytes) / static_cast<double>(copies.time))
          : (copies.count == 1 ? "takes" : "take");
  return fmt::format("{} {} {}; {} of that has no compute beside it.", counted(copies.count, "copy"), moved,
                     format_time(copies.time), format_time(copies.exposed));
}

}  // namespace hotstep
