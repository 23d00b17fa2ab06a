#include "base/string_pool.h"

#include <algorithm>
#include <functional>

namespace hotstep {

StringId StringPool::intern(std::string_view text) {
  if (2 * texts_.size() >= slots_.size()) grow();
  const auto hash = static_cast<std::uint32_t>(std::hash<std::string_view>{}(text));
  const std::size_t mask = slots_.size() - 1;
  for (std::size_t at = hash & mask;; at = (at + 1) & mask) {
    Slot& slot = slots_[at];
    if (!known(slot.id)) {
      slot = {hash, texts_.add(store(text))};
      return slot.id;
    }
    if (slot.hash == hash && texts_[slot.id] == text) return slot.id;
  }
}

void StringPool::clear() {
  texts_.clear();
  std::ranges::fill(slots_, Slot{});
  blocks_.resize(std::min<std::size_t>(blocks_.size(), 1));
  if (!blocks_.empty()) blocks_.front().clear();
  bytes_ = 0;
}

void StringPool::grow() {
  std::vector<Slot> wider(std::max<std::size_t>(256, 2 * slots_.size()));
  const std::size_t mask = wider.size() - 1;
  for (const Slot& slot : slots_) {
    if (!known(slot.id)) continue;
    std::size_t at = slot.hash & mask;
    while (known(wider[at].id)) at = (at + 1) & mask;
    wider[at] = slot;
  }
  slots_ = std::move(wider);
}

std::string_view StringPool::store(std::string_view text) {
  constexpr std::size_t kBlockBytes = std::size_t{64} << 10;
  if (blocks_.empty() || blocks_.back().capacity() - blocks_.back().size() < text.size()) {
    blocks_.emplace_back().reserve(std::max(kBlockBytes, text.size()));
  }
  std::vector<char>& block = blocks_.back();
  block.insert(block.end(), text.begin(), text.end());
  bytes_ += text.size() + sizeof(std::string_view) + 2 * sizeof(Slot);
  return {block.data() + block.size() - text.size(), text.size()};
}

}  // namespace hotstep
