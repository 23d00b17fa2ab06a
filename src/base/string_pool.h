#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "base/ids.h"

namespace hotstep {

enum class StringId : std::uint32_t {};

// Each distinct string once, numbered in order of first appearance. Views stay valid until clear().
class StringPool {
 public:
  StringId intern(std::string_view text);
  void clear();

  [[nodiscard]] std::string_view operator[](StringId id) const { return known(id) ? texts_[id] : std::string_view{}; }
  [[nodiscard]] IdRange<StringId> ids() const { return texts_.ids(); }
  [[nodiscard]] std::size_t size() const { return texts_.size(); }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

 private:
  struct Slot {
    std::uint32_t hash = 0;
    StringId id = kNone<StringId>;
  };

  void grow();
  std::string_view store(std::string_view text);

  Column<StringId, std::string_view> texts_;
  std::vector<Slot> slots_;                // Open addressing; the size is a power of two.
  std::vector<std::vector<char>> blocks_;  // A block never grows past its first capacity.
  std::size_t bytes_ = 0;
};

}  // namespace hotstep
