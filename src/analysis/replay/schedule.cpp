#include "analysis/replay/schedule.h"

namespace hotstep::replay {
namespace {

Nanos scaled(Nanos time, double scale) {
  return scale == 1 ? time : static_cast<Nanos>(static_cast<double>(time) * scale);
}

}  // namespace

Schedule::Schedule(const Trace& trace, const Graph& graph, const Scenario& scenario)
    : trace_(trace), graph_(graph), scenario_(scenario) {
  ends_.reserve(graph.nodes.size());
  for (const Node& node : graph.nodes) {
    ends_.push_back(std::min(kForever, cause_of(node).ready + node.unexplained + duration_of(node)));
  }
}

Nanos Schedule::duration_of(const Node& node) const {
  return known(node.op) ? scaled(trace_.device_ops[node.op].duration(), scenario_.scale_of(node.op)) : 0;
}

Schedule::Cause Schedule::cause_of(const Node& node) const {
  Cause cause{end_of(node.previous) + (known(node.thread) ? scenario_.pace[node.thread].duration_of(node.work) : 0)};
  for (const Edge& edge : graph_.edges_to(node)) {
    if (is_cut(node, edge)) continue;
    if (const Nanos time = arrival(edge); time > cause.ready) cause = {time, &edge};
  }
  return cause;
}

inline bool Schedule::is_cut(const Node& node, const Edge& edge) const {
  return (edge.kind == EdgeKind::kWait && scenario_.has(node.call, Scenario::kNoWait)) ||
         (edge.kind == EdgeKind::kFullQueue && scenario_.has(node.call, Scenario::kInGraph));
}

inline Nanos Schedule::arrival(const Edge& edge) const {
  if (edge.kind != EdgeKind::kOverlap) return ends_[edge.from] + edge.delay;
  return ends_[edge.from] - scaled(edge.delay, scenario_.scale_of(graph_.nodes[edge.from].op));
}

}  // namespace hotstep::replay
