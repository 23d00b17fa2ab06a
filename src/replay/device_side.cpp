#include "replay/device_side.h"

namespace hotstep::replay {
namespace {

constexpr Nanos kRounding = 3 * kMicrosecond;
// An operation that starts this soon after one on another stream ends was waiting for it.
constexpr Nanos kLongestEventDelay = 2 * kJitter;

}  // namespace

DeviceSide::DeviceSide(const Analysis& analysis, Graph& graph)
    : trace_(analysis.trace),
      graph_(graph),
      tails_(trace_),
      nodes_(trace_.device_ops.size(), kNone<NodeId>),
      stream_awaits_(trace_.streams.size()),
      thread_awaits_(trace_.threads.size()) {}

void DeviceSide::add(DeviceOpId id, NodeId submitted, Nanos submitted_at) {
  const DeviceOp& op = trace_.device_ops[id];
  edges_.clear();
  ready_ = 0;
  if (known(submitted)) {
    ready_ = submitted_at + graph_.latencies.launch;
    // A device that stays silent long after its first launch is running work from before the recording, and
    // launching sooner would not end that sooner.
    if (row(id) == 0 && op.start - ready_ > kLongestLatency) {
      edges_.push_back({graph_.add({.unexplained = op.start}, {}), EdgeKind::kOrder, 0});
      ready_ = op.start;
    }
    edges_.push_back({submitted, EdgeKind::kLaunch, graph_.latencies.launch});
  }
  follow_stream(op, graph_.latencies.gap[id]);
  follow_events(op);
  const Nanos late = op.start - ready_;
  nodes_[id] = graph_.add({.unexplained = late > kJitter || edges_.empty() ? late : 0, .op = id}, edges_);
  tails_.push(id);
}

void DeviceSide::follow_stream(const DeviceOp& op, Nanos gap) {
  const DeviceOpId tail = tails_.of(op.stream);
  if (!known(tail) || op.start < trace_.device_ops[tail].start) return;
  const DeviceOp& ahead = trace_.device_ops[tail];

  const bool overlaps = op.start < ahead.end;
  edges_.push_back(
      {nodes_[tail], overlaps ? EdgeKind::kOverlap : EdgeKind::kStream, overlaps ? ahead.end - op.start : gap});
  ready_ = std::max(ready_, overlaps ? op.start : ahead.end + gap);
}

void DeviceSide::follow_events(const DeviceOp& op) {
  event_done_ = 0;
  for (const DeviceOpId awaited : std::exchange(stream_awaits_[op.stream], {})) follow_event(awaited, op);
  if (known(op.launch)) {
    for (const DeviceOpId awaited : std::exchange(thread_awaits_[trace_.calls[op.launch].thread], {}))
      follow_event(awaited, op);
  }
  if (op.start - std::max(ready_, event_done_) > kJitter) follow_event(guess_event(op), op);
  if (event_done_ <= ready_) return;
  const bool explains = op.start - event_done_ <= kLongestEventDelay;
  if (explains) event_delays_.push_back(std::max<Nanos>(0, op.start - event_done_));
  ready_ = explains ? op.start : event_done_;
}

void DeviceSide::follow_event(DeviceOpId awaited, const DeviceOp& op) {
  if (!known(node_of(awaited))) return;
  const DeviceOp& other = trace_.device_ops[awaited];
  if (other.stream == op.stream || other.end > op.start + kRounding) return;
  edges_.push_back({nodes_[awaited], EdgeKind::kEvent, 0});
  event_done_ = std::max(event_done_, other.end);
}

DeviceOpId DeviceSide::guess_event(const DeviceOp& op) const {
  DeviceOpId best = kNone<DeviceOpId>;
  Nanos best_end = op.start - kLongestEventDelay;
  for (const StreamId stream : tails_.active()) {
    const std::vector<DeviceOpId>& ops = trace_.streams[stream].ops;
    const auto after = std::ranges::partition_point(
        ops, [&](DeviceOpId id) { return known(nodes_[id]) && trace_.device_ops[id].end <= op.start + kRounding; });
    if (stream == op.stream || after == ops.begin() || trace_.device_ops[after[-1]].end < best_end) continue;
    best = after[-1];
    best_end = trace_.device_ops[best].end;
  }
  return best;
}

// Without sync events the call names neither stream. Then the thread's next launch is taken to wait for what the other
// streams hold now, unless it started before that had ended.
void DeviceSide::note_stream_wait(CallId id) {
  const SyncHint* const hint = hint_for(trace_, id);
  if (hint != nullptr && known(hint->stream) && known(hint->event_stream) && known(hint->event_record)) {
    stream_awaits_[hint->stream].push_back(last_op_before(trace_, hint->event_stream, hint->event_record));
    return;
  }
  std::vector<DeviceOpId>& awaits = thread_awaits_[trace_.calls[id].thread];
  awaits.clear();
  for (const StreamId stream : tails_.active()) awaits.push_back(tails_.of(stream));
}

void DeviceSide::finish() {
  const Nanos delay = usual_delay(event_delays_, graph_.latencies.launch);
  for (Edge& edge : graph_.edges) {
    if (edge.kind == EdgeKind::kEvent) edge.delay = delay;
  }
}

}  // namespace hotstep::replay
