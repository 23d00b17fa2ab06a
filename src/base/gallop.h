#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

namespace hotstep {

template <auto key, class Item, class Key>
[[nodiscard]] std::size_t gallop_from(std::size_t hint, const std::vector<Item>& items, Key value) {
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

// The index of the last of the sorted `items` whose `key` is at most `value`, which the first one's must be. It takes
// time in the logarithm of the distance from `hint`, and next to none for the next few.
template <auto key, class Item, class Key>
[[nodiscard]] inline std::size_t last_at_most(const std::vector<Item>& items, Key value, std::size_t hint) {
  constexpr std::size_t kNear = 6;
  if (hint + kNear >= items.size() || value < items[hint].*key || items[hint + kNear].*key <= value)
    return gallop_from<key>(hint, items, value);
  std::size_t found = hint;
  for (std::size_t ahead = 1; ahead < kNear; ++ahead)
    found += static_cast<std::size_t>(items[hint + ahead].*key <= value);
  return found;
}

}  // namespace hotstep
