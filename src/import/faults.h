// Counts what was wrong with an input, and words one warning for each kind.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "model/warning.h"

namespace hotstep {

enum class Fault : std::uint8_t {
  kCutShort,
  kDamagedArchive,
  kBareQuote,
  kBadEscape,
  kControlByte,
  kInvalidUtf8,
  kMissingValue,
  kUnquotedValue,
  kNonFiniteNumber,
  kDecimalComma,
  kPunctuation,
  kBrokenMetadata,
  kSecondTrace,
  kUnreadableEvent,
  kUnsupportedPhase,
  kStrayStart,
  kNegativeDuration,
  kEndlessDuration,
  kOverrun,
  kKernelBeforeLaunch,
  kClockSkew,
  kLostKernels,
  kEmptyWait,
  kRecordingStopped,
};
inline constexpr std::size_t kFaultKinds = static_cast<std::size_t>(Fault::kRecordingStopped) + 1;

class FaultLog {
 public:
  // `place` returns a string, and is called for the first fault of a kind only.
  template <class Place>
  void note(Fault fault, const Place& place) {
    Tally& tally = tallies_.at(static_cast<std::size_t>(fault));
    if (tally.count++ == 0) tally.first_place = place();
  }
  void note_at_byte(Fault fault, std::uint64_t offset);

  // `later` covers input that follows all that was noted here.
  void append(const FaultLog& later);
  [[nodiscard]] bool empty() const;
  [[nodiscard]] std::vector<Warning> warnings() const;

 private:
  struct Tally {
    std::uint64_t count = 0;
    std::string first_place;
  };
  std::array<Tally, kFaultKinds> tallies_;
};

// A name in quotes, cut to a length that suits a warning.
[[nodiscard]] std::string quoted_name(std::string_view name);

}  // namespace hotstep
