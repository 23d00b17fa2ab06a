#include "analysis/host/labels.h"

#include "analysis/search.h"

namespace hotstep {
namespace {

constexpr std::size_t kRoot = 0;
constexpr std::size_t kDeepestLabel = 64;  // Deeper labels count toward their ancestor at this depth.

struct Tree {
  std::vector<LabelNode> nodes{1};
  std::vector<std::size_t> parents{kRoot};
  Column<SpanId, std::size_t> node_of;

  [[nodiscard]] std::size_t at(SpanId span) const { return known(span) ? node_of[span] : kRoot; }
};

Tree merge_paths(const Trace& trace) {
  const SpanTable& labels = trace.annotations;
  Tree tree;
  std::map<std::pair<std::size_t, StringId>, std::size_t> index;
  for (const SpanId id : labels.ids()) {
    const std::size_t parent = tree.at(labels.parent[id]);
    const std::size_t depth = parent == kRoot ? 0 : tree.nodes[parent].depth + 1;
    if (trace.is(labels.name[id], Tag::kMachinery) || depth == kDeepestLabel) {
      tree.node_of.push_back(parent);
      continue;
    }
    const auto [entry, is_new] = index.try_emplace({parent, labels.name[id]}, tree.nodes.size());
    if (is_new) {
      tree.nodes.push_back({labels.name[id], depth});
      tree.parents.push_back(parent);
    }
    tree.node_of.push_back(entry->second);
    ++tree.nodes[entry->second].calls;
  }
  return tree;
}

}  // namespace

std::vector<LabelNode> build_label_tree(const Trace& trace, const Locator& locator) {
  const SpanTable& labels = trace.annotations;
  Tree tree = merge_paths(trace);
  if (tree.nodes.size() == 1) return {};
  for (const ThreadId thread : trace.threads.ids()) {
    labels.for_each_slice(thread, {0, trace.wall},
                          [&](SpanId id, Interval piece) { tree.nodes[tree.at(id)].own += piece.length(); });
  }
  for (const DeviceOp& op : trace.device_ops) {
    if (!known(op.launch)) continue;
    const Call& call = trace.calls[op.launch];
    std::size_t node = tree.at(labels.innermost_at(call.thread, call.start));
    if (node == kRoot && locator.is_autograd(call.thread))
      node = tree.at(labels.innermost_at(locator.main_thread(), call.start));
    tree.nodes[node].device += op.duration();
  }

  std::vector<std::vector<std::size_t>> children(tree.nodes.size());
  for (std::size_t at = tree.nodes.size() - 1; at > kRoot; --at) {
    LabelNode& parent = tree.nodes[tree.parents[at]];
    parent.total += tree.nodes[at].total += tree.nodes[at].own;
    parent.device += tree.nodes[at].device;
    children[tree.parents[at]].push_back(at);
  }
  std::vector<LabelNode> ordered;
  for (std::vector<std::size_t> pending{kRoot}; !pending.empty();) {
    const std::size_t at = pending.back();
    pending.pop_back();
    if (at != kRoot) ordered.push_back(tree.nodes[at]);
    std::ranges::stable_sort(children[at], {}, [&](std::size_t child) { return tree.nodes[child].total; });
    pending.insert(pending.end(), children[at].begin(), children[at].end());
  }
  return ordered;
}

}  // namespace hotstep
