#pragma once

#include <cstdint>
#include <string>

namespace hotstep {

// Says that the input was repaired, incomplete or implausible. There is one for each kind of fault.
struct Warning {
  std::string code;
  std::string message;
  bool repaired = false;  // Text was mended, or an event's time was changed or the event set aside.
  std::uint64_t count = 1;

  bool operator==(const Warning&) const = default;
};

}  // namespace hotstep
