// A change to the run that the replay can try.
#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

namespace hotstep::replay {

inline constexpr double kRemoved = std::numeric_limits<double>::infinity();
inline constexpr double kSmallestFactor = 0.001;

// As the text of an edit, these select what has no name in the trace.
inline constexpr std::string_view kEachStep = "@steps";
inline constexpr std::string_view kWholeRun = "@run";
inline constexpr std::string_view kColdStart = "@cold-start";

struct Edit {
  enum class Kind : std::uint8_t {
    kDropSync,
    kDropSyncId,
    kDropHostId,
    kHostSpeedup,
    kDeviceSpeedup,
    kDeviceSpeedupId,
    kPinCopyId,
    kGraph
  };

  Kind kind;
  std::string
      text;  // Part of a name; or the number of a group of syncs or copies, of idle code or of an operator's rate.
  double factor = 1;  // For pinned copies, their rate in GB/s.

  bool operator==(const Edit&) const = default;
};
using Edits = std::vector<Edit>;

[[nodiscard]] std::string_view flag_of(Edit::Kind kind);
[[nodiscard]] Edit::Kind kind_of_flag(std::string_view flag);
// `value` is what follows the flag on the command line. Throws Error when it is malformed.
[[nodiscard]] Edit parse_edit(Edit::Kind kind, const std::string& value);
// The command-line words that parse to `edits`.
[[nodiscard]] std::vector<std::string> as_arguments(const Edits& edits);

}  // namespace hotstep::replay
