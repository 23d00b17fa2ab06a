#include "compare/diff/pair_tree.h"

#include <utility>

namespace hotstep {

std::size_t PairTree::child(std::size_t parent, Level level, std::string_view name) {
  if (const auto found = nodes_[parent].children.find(name); found != nodes_[parent].children.end())
    return found->second;
  nodes_[parent].children.emplace(name, nodes_.size());
  nodes_.push_back({level, std::string(name), parent});
  return nodes_.size() - 1;
}

void PairTree::finish() {
  for (std::size_t at = nodes_.size() - 1; at > 0; --at) {
    for (const std::size_t side : {0U, 1U}) nodes_[nodes_[at].parent].time.at(side) += nodes_[at].time.at(side);
  }
  for (Found open{0}; !open.empty();) {
    const std::size_t parent = open.back();
    open.pop_back();
    if (nodes_[parent].level >= Level::kHost) join_twins(parent);
    for (const auto& [name, node] : nodes_[parent].children) {
      if (!nodes_[node].is_new_or_gone()) open.push_back(node);
    }
  }
}

// The shallowest come first, and there are few enough to keep a huge tree cheap.
PairTree::Found PairTree::only_in(std::size_t parent, std::size_t side) const {
  constexpr std::size_t kEnough = 2000;
  Found found{parent};
  for (std::size_t at = 0; at < found.size() && found.size() < kEnough; ++at) {
    for (const auto& [name, node] : nodes_[found[at]].children) {
      if (nodes_[node].time.at(1 - side) == 0) found.push_back(node);
    }
  }
  return {found.begin() + 1, found.end()};
}

bool PairTree::is_still_below(std::size_t node, std::size_t parent) const {
  while (node != parent && nodes_[node].is_new_or_gone()) node = nodes_[node].parent;
  return node == parent;
}

void PairTree::join_twins(std::size_t parent) {
  std::map<std::string_view, std::array<Found, 2>> by_name;
  const std::array found{only_in(parent, 0), only_in(parent, 1)};
  for (const std::size_t side : {0U, 1U}) {
    for (const std::size_t node : found.at(side)) by_name[nodes_[node].name].at(side).push_back(node);
  }
  for (const std::size_t first : found[0]) {
    std::array<Found, 2> twins = std::exchange(by_name[nodes_[first].name], {});
    std::array<Nanos, 2> time{};
    for (const std::size_t side : {0U, 1U}) {
      std::erase_if(twins.at(side), [&](std::size_t node) { return !is_still_below(node, parent); });
      for (const std::size_t node : twins.at(side)) time.at(side) += nodes_[node].time.at(side);
    }
    // Unrelated functions call the same operators, so these must also take a like time.
    const auto [less, more] = std::ranges::minmax(time);
    if (less == 0 || (nodes_[first].level == Level::kOperator && less < more / 2)) continue;
    for (const Found& nodes : twins) {
      for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) move_up(*node, parent);
    }
  }
}

void PairTree::move_up(std::size_t node, std::size_t parent) {
  for (std::size_t at = nodes_[node].parent; at != parent; at = nodes_[at].parent) {
    for (const std::size_t side : {0U, 1U}) nodes_[at].time.at(side) -= nodes_[node].time.at(side);
  }
  nodes_[nodes_[node].parent].children.erase(nodes_[node].name);
  adopt(parent, node);
}

void PairTree::adopt(std::size_t parent, std::size_t node) {
  const auto [entry, is_new] = nodes_[parent].children.try_emplace(nodes_[node].name, node);
  const std::size_t twin = entry->second;
  nodes_[node].parent = is_new ? parent : twin;
  if (is_new) return;
  for (const std::size_t side : {0U, 1U}) nodes_[twin].time.at(side) += std::exchange(nodes_[node].time.at(side), 0);
  for (const auto& [name, below] : std::exchange(nodes_[node].children, {})) adopt(twin, below);
}

}  // namespace hotstep
