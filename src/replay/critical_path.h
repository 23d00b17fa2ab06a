// The chain of work and delays that sets the wall time.
#pragma once

#include <array>

#include "replay/schedule.h"

namespace hotstep::replay {

enum class PathKind : std::uint8_t { kHost, kLatency, kCompute, kCopy, kCommunication, kUnexplained };
inline constexpr std::array kPathKinds{PathKind::kHost, PathKind::kLatency,       PathKind::kCompute,
                                       PathKind::kCopy, PathKind::kCommunication, PathKind::kUnexplained};

[[nodiscard]] std::string_view name_of(PathKind kind);

struct PathPart {
  PathKind kind;
  Place place;  // For device work, where it was launched.
  Nanos time;
};

struct PathStretch : Interval {
  PathKind kind;
};

// Both the totals and the parts add up to the schedule's wall time.
struct CriticalPath {
  std::array<Nanos, kPathKinds.size()> totals{};
  std::vector<PathPart> parts;         // Longest first.
  std::vector<PathStretch> stretches;  // On the recorded clock, in order.

  [[nodiscard]] Nanos total(PathKind kind) const { return totals.at(static_cast<std::size_t>(kind)); }
};

[[nodiscard]] CriticalPath find_critical_path(const Analysis& analysis, const Graph& graph, const Scenario& scenario,
                                              const Schedule& schedule);

}  // namespace hotstep::replay
