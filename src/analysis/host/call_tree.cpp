#include "analysis/host/call_tree.h"

#include <unordered_map>

#include "import/names/names.h"

namespace hotstep::views {
namespace {

class TreeBuilder {
 public:
  explicit TreeBuilder(const Analysis& analysis) : analysis_(analysis), trace_(analysis.trace), nodes_(1) {
    std::unordered_map<std::string_view, StringId> first_of_class;
    for (const StringId id : trace_.names.ids()) {
      const NameInfo& name = trace_.names[id];
      merged_.push_back(name.kind == FrameKind::kModule ? first_of_class.try_emplace(name.function, id).first->second
                                                        : name.group);
    }
  }

  std::vector<CallNode> build(Frames frames) {
    for (const ThreadId thread : host_threads(trace_)) add_thread(thread, frames);
    for (const DeviceOp& op : trace_.device_ops) {
      if (!known(op.launch)) nodes_[child(0, op.name)].device += op.duration();
    }
    for (std::size_t at = nodes_.size() - 1; at > 0; --at) nodes_[nodes_[at].parent].device += nodes_[at].device;
    return std::move(nodes_);
  }

 private:
  std::uint32_t child(std::uint32_t parent, StringId name) {
    const auto [entry, is_new] = children_.try_emplace(std::uint64_t{parent} << 32U | row(merged_[name]),
                                                       static_cast<std::uint32_t>(nodes_.size()));
    if (is_new) nodes_.push_back({parent, merged_[name]});
    return entry->second;
  }

  void add_thread(ThreadId thread, Frames frames) {
    const bool is_main = thread == analysis_.locator.main_thread();
    // A thread that only sleeps would fill half of the graph.
    if (!is_main && trace_.operators.of_thread[thread].empty() &&
        std::ranges::count(trace_.calls, thread, &Call::thread) == 0)
      return;
    const auto own = static_cast<std::uint32_t>(nodes_.size());
    nodes_.push_back({.thread = thread});
    std::vector<std::uint32_t> stack{own};
    const auto open = [&](const Nested& span) { stack.push_back(child(stack.back(), span.name)); };
    const auto close = [&](const Nested& span) {
      const std::uint32_t node = stack.back();
      stack.pop_back();
      nodes_[node].host += span.length();
      if (stack.size() == 1) nodes_[own].host += span.length();
      if (is_main) nodes_[node].idle += analysis_.gaps.host_idle.overlap(span);
      if (span.kind != SpanKind::kCall) return;
      for (const DeviceOpId id : analysis_.submissions.launched_by(id_at<CallId>(span.row)))
        nodes_[child(node, trace_.device_ops[id].name)].device += trace_.device_ops[id].duration();
    };
    visit_nested(trace_, thread, frames, open, close);
    if (is_main)
      std::tie(nodes_[own].host, nodes_[own].idle) = std::pair(trace_.wall, analysis_.gaps.host_idle.length());
    nodes_[0].host += nodes_[own].host;
    nodes_[0].idle += nodes_[own].idle;
  }

  const Analysis& analysis_;
  const Trace& trace_;
  Column<StringId, StringId> merged_;
  std::vector<CallNode> nodes_;
  std::unordered_map<std::uint64_t, std::uint32_t> children_;
};

}  // namespace

std::vector<CallNode> build_call_tree(const Analysis& analysis, Frames frames) {
  return TreeBuilder(analysis).build(frames);
}

std::string display_name(const Trace& trace, const CallNode& node) {
  if (!known(node.name)) return known(node.thread) ? "thread " + trace.threads[node.thread].id : "all";
  const NameInfo& name = trace.names[node.name];
  if (name.kind == FrameKind::kModule) return std::string(name.function);
  if (name.kind == FrameKind::kFunction) return describe(trace, {node.name});
  return node.host == 0 && node.device > 0 && name.kind == FrameKind::kOther ? short_kernel_name(trace.text(node.name))
                                                                             : std::string(trace.text(node.name));
}

}  // namespace hotstep::views
