// A change to the run that the replay can try.
#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <string>
#include <vector>
#include "base/text.h"

namespace hotstep::replay {

inline constexpr double kRemoved = std::numeric_limits<double>::infinity();
inline constexpr double kSmallestFactor = 0.001;

// As the text of an edit, these select what has no name in the trace.
inline constexpr std::string_view kEachStep = "@steps";
inline constexpr std::string_view kWholeRun = "@run";
inline constexpr std::string_view kColdStart = "@cold-start";

struct Edit {
  std::string_view flag;  // Of its kind, such as "--drop-sync".
  std::string text;       // Part of a name, or the id of a row of the report.
  double factor = 1;      // For pinned copies, their rate in GB/s.

  bool operator==(const Edit&) const = default;
};
using Edits = std::vector<Edit>;

class ScenarioBuilder;

struct EditKind {
  const char* flag;
  const char* value;  // As the help shows it: TEXT or ID, and then "=" and a name if it takes a number too.
  const char* help;
  void (*apply)(ScenarioBuilder& run, const Edit& edit);

  [[nodiscard]] bool has_factor() const { return contains(value, "="); }
  [[nodiscard]] bool selects_by_name() const { return contains(value, "TEXT"); }
};

[[nodiscard]] std::span<const EditKind> all_edit_kinds();
// Throws Error when there is none.
[[nodiscard]] const EditKind& kind_of(std::string_view flag);

// `value` is what follows the flag on the command line. Throws Error when it is malformed.
[[nodiscard]] Edit parse_edit(std::string_view flag, const std::string& value);
// The command-line words that parse to `edits`.
[[nodiscard]] std::vector<std::string> as_arguments(const Edits& edits);

}  // namespace hotstep::replay
