// The time of two runs in one tree, by names that do not depend on the run.
#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "base/time.h"

namespace hotstep {

class PairTree {
 public:
  enum class Level : std::uint8_t { kRoot, kPhase, kDevice, kClass, kDeviceOperator, kHost, kLabel, kCode, kOperator };

  struct Node {
    Level level = Level::kRoot;
    std::string name;
    std::size_t parent = 0;
    std::array<Nanos, 2> time{};  // With that of its children.
    std::map<std::string, std::size_t, std::less<>> children;

    [[nodiscard]] Nanos change() const { return time[1] - time[0]; }
    [[nodiscard]] bool is_new_or_gone() const { return time[0] == 0 || time[1] == 0; }
  };

  // The root is 0.
  [[nodiscard]] const Node& operator[](std::size_t node) const { return nodes_[node]; }
  [[nodiscard]] const std::vector<Node>& nodes() const { return nodes_; }

  // Adds it if it is new.
  std::size_t child(std::size_t parent, Level level, std::string_view name);
  void add_own_time(std::size_t node, std::size_t side, Nanos amount) { nodes_[node].time.at(side) += amount; }

  // Call it once, after the last time is added. A wrapper that one run lacks, or has under another name, would make all
  // below it look gone and new. So host code that both runs have below such nodes is moved up, and joined.
  void finish();

 private:
  using Found = std::vector<std::size_t>;

  [[nodiscard]] Found only_in(std::size_t parent, std::size_t side) const;
  [[nodiscard]] bool is_still_below(std::size_t node, std::size_t parent) const;
  void join_twins(std::size_t parent);
  void move_up(std::size_t node, std::size_t parent);
  void adopt(std::size_t parent, std::size_t node);

  std::vector<Node> nodes_{1};
};

}  // namespace hotstep
