// Lines up two sequences that are mostly the same.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace hotstep::join {

struct Match {
  std::size_t first;
  std::size_t second;

  bool operator==(const Match&) const = default;
};

// Positions with equal keys, ascending in both. After a difference it goes on from the nearest place at which a few
// keys in a row agree, which takes linear time where a shortest edit script would not.
[[nodiscard]] std::vector<Match> align(std::span<const std::uint64_t> first, std::span<const std::uint64_t> second);

}  // namespace hotstep::join
