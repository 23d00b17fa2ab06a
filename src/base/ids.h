// Typed row ids, and the vectors that they index.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

namespace hotstep {

// An id is an `enum class X : std::uint32_t {}`, so that rows of two tables cannot be mixed up.
template <class Id>
inline constexpr Id kNone = static_cast<Id>(std::numeric_limits<std::uint32_t>::max());

template <class Id>
[[nodiscard]] constexpr bool known(Id id) {
  return id != kNone<Id>;
}

template <class Id>
[[nodiscard]] constexpr std::size_t row(Id id) {
  return static_cast<std::uint32_t>(id);
}

template <class Id>
[[nodiscard]] constexpr Id id_at(std::size_t index) {
  return static_cast<Id>(static_cast<std::uint32_t>(index));
}

// The ids of rows [first, last).
template <class Id>
struct IdRange {
  struct Iterator {
    std::size_t index;
    Id operator*() const { return id_at<Id>(index); }
    void operator++() { ++index; }
    bool operator==(const Iterator&) const = default;
  };

  std::size_t first = 0;
  std::size_t last = 0;

  [[nodiscard]] Iterator begin() const { return {first}; }
  [[nodiscard]] Iterator end() const { return {last}; }
  [[nodiscard]] std::size_t size() const { return last - first; }
  [[nodiscard]] bool empty() const { return first == last; }
};

template <class Id, class T>
class Column : public std::vector<T> {
  using Base = std::vector<T>;

 public:
  using Base::Base;

  [[nodiscard]] decltype(auto) operator[](Id id) { return Base::operator[](row(id)); }
  [[nodiscard]] decltype(auto) operator[](Id id) const { return Base::operator[](row(id)); }
  [[nodiscard]] IdRange<Id> ids() const { return {0, Base::size()}; }

  Id add(T value) {
    Base::push_back(std::move(value));
    return id_at<Id>(Base::size() - 1);
  }
};

}  // namespace hotstep
