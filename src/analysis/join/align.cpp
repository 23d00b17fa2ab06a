#include "analysis/join/align.h"

#include <optional>
#include <unordered_map>

namespace hotstep::join {
namespace {

using Keys = std::span<const std::uint64_t>;

std::uint64_t hash_of(Keys run) {
  std::uint64_t hash = 0;
  for (const std::uint64_t key : run) hash = (hash + key) * 0x9E3779B97F4A7C15U + (hash >> 29U);
  return hash;
}

std::optional<Match> next_agreement(Keys first, Keys second) {
  constexpr std::size_t kRun = 4;
  std::unordered_map<std::uint64_t, std::size_t> in_first;
  std::unordered_map<std::uint64_t, std::size_t> in_second;
  for (std::size_t at = 0; at + kRun <= std::max(first.size(), second.size()); ++at) {
    if (at + kRun <= first.size()) {
      const std::uint64_t hash = hash_of(first.subspan(at, kRun));
      if (const auto found = in_second.find(hash); found != in_second.end()) return Match{at, found->second};
      in_first.try_emplace(hash, at);
    }
    if (at + kRun <= second.size()) {
      const std::uint64_t hash = hash_of(second.subspan(at, kRun));
      if (const auto found = in_first.find(hash); found != in_first.end()) return Match{found->second, at};
      in_second.try_emplace(hash, at);
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<Match> align(Keys first, Keys second) {
  std::vector<Match> matches;
  Match at{0, 0};
  while (true) {
    while (at.first < first.size() && at.second < second.size() && first[at.first] == second[at.second])
      matches.push_back({at.first++, at.second++});
    const std::optional<Match> skip = next_agreement(first.subspan(at.first), second.subspan(at.second));
    if (!skip || *skip == Match{0, 0}) break;
    at = {at.first + skip->first, at.second + skip->second};
  }
  // The end can agree for less than a whole run.
  std::size_t tail = 0;
  while (at.first + tail < first.size() && at.second + tail < second.size() &&
         first[first.size() - 1 - tail] == second[second.size() - 1 - tail]) {
    ++tail;
  }
  for (; tail > 0; --tail) matches.push_back({first.size() - tail, second.size() - tail});
  return matches;
}

}  // namespace hotstep::join
