#include "replay/schedule.h"

namespace hotstep::replay {
namespace {

// Between the nodes of real CUDA graphs it is 0.3 to 0.7 us, and between queued launches 1 to 1.6.
constexpr Nanos kGapInGraph = 400;

Nanos scaled(Nanos time, double scale) {
  return scale == 1 ? time : static_cast<Nanos>(static_cast<double>(time) * scale);
}

}  // namespace

Schedule::Schedule(const Trace& trace, const Graph& graph, const Scenario& scenario)
    : trace_(trace), graph_(graph), scenario_(scenario) {
  ends_.reserve(graph.nodes.size());
  for (const Node& node : graph.nodes) {
    const Nanos delay = scenario.no_delays ? 0 : node.unexplained;
    ends_.push_back(std::min(kForever, cause_of(node).ready + delay + duration_of(node)));
  }
}

Nanos Schedule::duration_of(const Node& node) const {
  return known(node.op) ? scaled(trace_.device_ops[node.op].duration(), scenario_.scale_of(node.op)) : 0;
}

Nanos Schedule::work_of(const Node& node) const {
  if (!known(node.thread)) return 0;
  const Nanos less = scenario_.less_work.empty()
                         ? 0
                         : scenario_.less_work[id_at<NodeId>(static_cast<std::size_t>(&node - graph_.nodes.data()))];
  return scenario_.pace[node.thread].duration_of(node.work) - less;
}

Schedule::Cause Schedule::cause_of(const Node& node) const {
  Cause cause{end_of(node.previous) + work_of(node)};
  for (const Edge& edge : graph_.edges_to(node)) {
    if (is_cut(node, edge)) continue;
    if (const Nanos time = arrival(node, edge); time > cause.ready) cause = {time, &edge};
  }
  return cause;
}

inline bool Schedule::is_cut(const Node& node, const Edge& edge) const {
  return (edge.kind == EdgeKind::kWait && scenario_.has(node.call, Scenario::kNoWait)) ||
         (edge.kind == EdgeKind::kFullQueue && scenario_.has(node.call, Scenario::kInGraph)) ||
         (edge.kind == EdgeKind::kLoading && !scenario_.exposes_loading);
}

inline Nanos Schedule::arrival(const Node& node, const Edge& edge) const {
  if (edge.kind == EdgeKind::kOverlap)
    return ends_[edge.from] - scaled(edge.delay, scenario_.scale_of(graph_.nodes[edge.from].op));
  if (scenario_.no_delays) return ends_[edge.from];
  const bool in_graph =
      edge.kind == EdgeKind::kStream && scenario_.has(trace_.device_ops[node.op].launch, Scenario::kInGraph);
  return ends_[edge.from] + (in_graph ? std::min(edge.delay, kGapInGraph) : edge.delay);
}

}  // namespace hotstep::replay
