// Adds device operations to the graph, in the order of their submission.
#pragma once

#include "replay/graph.h"

namespace hotstep::replay {

class DeviceSide {
 public:
  DeviceSide(const Analysis& analysis, Graph& graph);

  // `submitted` is the host point that handed it over, recorded at `submitted_at`; it is absent without a launch.
  void add(DeviceOpId id, NodeId submitted, Nanos submitted_at);
  void note_stream_wait(CallId id);
  // Gives the edges between streams their delay, which is known only once all have been found.
  void finish();

  [[nodiscard]] NodeId node_of(DeviceOpId op) const { return known(op) ? nodes_[op] : kNone<NodeId>; }
  [[nodiscard]] const StreamTails& tails() const { return tails_; }

 private:
  void follow_stream(const DeviceOp& op, Nanos gap);
  void follow_events(const DeviceOp& op);
  void follow_event(DeviceOpId awaited, const DeviceOp& op);
  [[nodiscard]] DeviceOpId guess_event(const DeviceOp& op) const;

  const Trace& trace_;
  Graph& graph_;
  StreamTails tails_;
  Column<DeviceOpId, NodeId> nodes_;
  Column<StreamId, std::vector<DeviceOpId>> stream_awaits_;  // Known from sync events.
  Column<ThreadId, std::vector<DeviceOpId>> thread_awaits_;  // Possible, for the thread's next launch.
  std::vector<Nanos> event_delays_;

  // For the operation being added: its edges, and when they let it start on the recorded clock.
  std::vector<Edge> edges_;
  Nanos ready_ = 0;
  Nanos event_done_ = 0;
};

}  // namespace hotstep::replay
