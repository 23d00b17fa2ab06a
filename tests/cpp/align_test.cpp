#include "analysis/join/align.h"

#include <gmock/gmock.h>

#include <numeric>

namespace hotstep::join {
namespace {

TEST(Align, GoesOnAfterAnInsertionAndADeletion) {
  std::vector<std::uint64_t> first(40);
  std::iota(first.begin(), first.end(), 0);
  std::vector<std::uint64_t> second = first;
  second.erase(second.begin() + 25, second.begin() + 28);
  second.insert(second.begin() + 10, {100, 101});
  const std::vector<Match> matches = align(first, second);
  EXPECT_EQ(matches.size(), 37U);
  for (const Match match : matches) EXPECT_EQ(first[match.first], second[match.second]);
}

TEST(Align, FindsNothingInUnrelatedSequences) {
  const std::vector<std::uint64_t> first{1, 2, 3, 4, 5};
  const std::vector<std::uint64_t> second{5, 4, 3, 2, 1};
  EXPECT_TRUE(align(first, second).empty());
  EXPECT_TRUE(align(first, {}).empty());
}

}  // namespace
}  // namespace hotstep::join
