// Plays a graph under a scenario.
#pragma once

#include "replay/scenario.h"

namespace hotstep::replay {

class Schedule {
 public:
  // Keeps references to all three.
  Schedule(const Trace& trace, const Graph& graph, const Scenario& scenario);

  // What decided when a node could start: an edge, or else the host work since the previous point.
  struct Cause {
    Nanos ready = 0;
    const Edge* edge = nullptr;
  };

  [[nodiscard]] Cause cause_of(const Node& node) const;
  [[nodiscard]] Nanos duration_of(const Node& node) const;
  // The host work since the node's previous one.
  [[nodiscard]] Nanos work_of(const Node& node) const;
  [[nodiscard]] Nanos end_of(NodeId node) const { return known(node) ? ends_[node] : 0; }
  [[nodiscard]] Nanos wall() const { return ends_.back(); }

 private:
  [[nodiscard]] bool is_cut(const Node& node, const Edge& edge) const;
  [[nodiscard]] Nanos arrival(const Node& node, const Edge& edge) const;

  const Trace& trace_;
  const Graph& graph_;
  const Scenario& scenario_;
  Column<NodeId, Nanos> ends_;
};

}  // namespace hotstep::replay
