#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

namespace hotstep {

// The index of the last of the sorted `items` whose `key` is at most `value`, which the first one's must be. It takes
// time in the logarithm of the distance from `hint`.
template <class Item, class Key>
[[nodiscard]] std::size_t last_at_most(const std::vector<Item>& items, Key value, Key Item::* key, std::size_t hint) {
  std::size_t low = hint;
  std::size_t high = hint + 1;
  for (std::size_t reach = 1; items[low].*key > value; reach *= 2) {
    high = low;
    low -= std::min(low, reach);
  }
  for (std::size_t reach = 1; high < items.size() && items[high].*key <= value; reach *= 2) {
    low = high;
    high = std::min(items.size(), high + reach);
  }
  while (high - low > 1) {
    const std::size_t middle = low + (high - low) / 2;
    (items[middle].*key <= value ? low : high) = middle;
  }
  return low;
}

}  // namespace hotstep
