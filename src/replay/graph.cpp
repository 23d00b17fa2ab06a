// Walks the calls in their recorded order, as a driver would have met them, and adds the host's side of the graph.
#include "replay/graph.h"

#include "replay/bursts.h"
#include "replay/device_side.h"

namespace hotstep::replay {
namespace {

constexpr std::size_t kCudaQueueDepth = 1024;
constexpr Nanos kLongestWakeUp = 100 * kMicrosecond;

// Something that happens on a thread between calls.
struct Mark {
  enum class Kind : std::uint8_t { kFork, kBurstEnd, kJoin, kLoading, kStepEnd };
  Nanos time;
  Kind kind;
  ThreadId thread;
};

class GraphBuilder {
 public:
  GraphBuilder(const Analysis& analysis, Graph& graph)
      : analysis_(analysis),
        trace_(analysis.trace),
        graph_(graph),
        device_(analysis, graph),
        main_(analysis.locator.main_thread()),
        threads_(trace_.threads.size()),
        queues_(trace_.streams.size()),
        next_wait_(analysis.waits.list.begin()),
        next_held_(analysis.launches.held.begin()) {
    const Launches& launches = analysis.launches;
    if (!launches.held.empty()) {
      queue_depth_ = launches.max_depth + 1;
    } else if (trace_.vendor == Vendor::kCuda && launches.max_depth < kCudaQueueDepth) {
      queue_depth_ = kCudaQueueDepth;
    }
  }

  void build() {
    const std::vector<Mark> marks = collect_marks();
    auto mark = marks.begin();
    for (const CallId id : trace_.calls.ids()) {
      for (; mark != marks.end() && mark->time <= trace_.calls[id].start; ++mark) add_mark(*mark);
      for (const DeviceOpId op : analysis_.submissions.unlinked_before(id)) add_unlinked(op);
      add_call(id);
    }
    for (; mark != marks.end(); ++mark) add_mark(*mark);
    for (const DeviceOpId op : analysis_.submissions.unlinked_at_end()) add_unlinked(op);
    add_end();
    device_.finish();
  }

 private:
  struct ThreadState {
    NodeId last = kNone<NodeId>;
    Nanos reached = 0;  // The recorded time of `last`.
    bool followed = false;
  };

  std::vector<Mark> collect_marks() {
    std::vector<Mark> marks;
    if (!known(main_)) return marks;
    threads_[main_].followed = true;
    for (const Burst& burst : find_bursts(analysis_)) {
      threads_[burst.thread].followed = true;
      graph_.serves_main[burst.thread] |= static_cast<std::uint8_t>(burst.joined);
      marks.push_back({burst.start, Mark::Kind::kFork, burst.thread});
      marks.push_back({burst.end, burst.joined ? Mark::Kind::kJoin : Mark::Kind::kBurstEnd, burst.thread});
    }
    for (const HostSpan& load : analysis_.landmarks.data_loading)
      marks.push_back({load.start, Mark::Kind::kLoading, main_});
    const Loop& loop = analysis_.loop;
    for (const Iteration& step : loop.steps) {
      marks.push_back({step.end, Mark::Kind::kStepEnd, threads_[loop.thread].followed ? loop.thread : main_});
    }
    std::ranges::stable_sort(marks, {}, &Mark::time);
    return marks;
  }

  // The thread works until `until`, waits for `edges`, and goes on from `resume` on the recorded clock.
  NodeId add_point(ThreadId thread, Nanos until, Nanos resume, std::span<const Edge> edges, CallId call = kNone<CallId>,
                   Nanos unexplained = 0) {
    ThreadState& state = threads_[thread];
    until = std::max(until, state.reached);
    state.last = graph_.add({{state.reached, until}, unexplained, state.last, thread, call}, edges);
    state.reached = std::max(until, resume);
    return state.last;
  }

  NodeId work_until(ThreadId thread, Nanos time) {
    const ThreadState& state = threads_[thread];
    return known(state.last) && time <= state.reached ? state.last : add_point(thread, time, time, {});
  }

  void hand_over(ThreadId from, ThreadId to, Nanos time) {
    const Edge edge{work_until(from, time), EdgeKind::kOrder, 0};
    add_point(to, 0, time, {&edge, 1});
  }

  void add_mark(const Mark& mark) {
    switch (mark.kind) {
      case Mark::Kind::kFork: hand_over(main_, mark.thread, mark.time); break;
      case Mark::Kind::kJoin: hand_over(mark.thread, main_, mark.time); break;
      case Mark::Kind::kBurstEnd: work_until(mark.thread, mark.time); break;
      case Mark::Kind::kLoading: add_loading(mark.time); break;
      case Mark::Kind::kStepEnd:
        edges_.assign(1, {work_until(mark.thread, mark.time), EdgeKind::kOrder, 0});
        for (const StreamId stream : device_.tails().active()) add_edge_from_tail(stream);
        graph_.step_ends.push_back(graph_.add({}, edges_));
        break;
    }
  }

  void add_loading(Nanos time) {
    edges_.clear();
    for (const StreamId stream : device_.tails().active()) {
      const std::vector<DeviceOpId>& ops = trace_.streams[stream].ops;
      const auto running = std::ranges::partition_point(
          ops, [&](DeviceOpId op) { return known(device_.node_of(op)) && trace_.device_ops[op].end <= time; });
      if (running != ops.begin() && known(device_.node_of(running[-1])))
        edges_.push_back({device_.node_of(running[-1]), EdgeKind::kLoading, 0});
    }
    add_point(main_, time, time, edges_);
  }

  void add_edge_from_tail(StreamId stream) {
    const NodeId tail = device_.node_of(device_.tails().of(stream));
    if (known(tail)) edges_.push_back({tail, EdgeKind::kOrder, 0});
  }

  void add_unlinked(DeviceOpId op) {
    device_.add(op, kNone<NodeId>, 0);
    queues_[trace_.device_ops[op].stream].push_back(op);
  }

  void add_call(CallId id) {
    const Call& call = trace_.calls[id];
    const Wait* const wait =
        next_wait_ != analysis_.waits.list.end() && next_wait_->call == id ? &*next_wait_++ : nullptr;
    if (call.role == CallRole::kStreamWaitEvent) device_.note_stream_wait(id);
    if (known(call.first_op)) add_launch(id, wait != nullptr);
    if (wait != nullptr && threads_[call.thread].followed) add_wait(*wait);
  }

  [[nodiscard]] Nanos end_of_own_cost(const Call& call) const {
    return std::min(call.end, call.start + analysis_.launches.typical_cost);
  }

  void add_launch(CallId id, bool also_waits) {
    const Call& call = trace_.calls[id];
    const std::span<const DeviceOpId> ops = analysis_.submissions.launched_by(id);
    std::vector<DeviceOpId>& queue = queues_[trace_.device_ops[ops.front()].stream];
    const bool held = next_held_ != analysis_.launches.held.end() && next_held_->call == id;
    DeviceOpId release = queue.size() >= queue_depth_ ? queue[queue.size() - queue_depth_] : kNone<DeviceOpId>;
    if (held) release = (next_held_++)->release;
    if (known(device_.node_of(release)) && !also_waits) {
      const Edge room{device_.node_of(release), EdgeKind::kFullQueue, held ? graph_.latencies.wake_from_full_queue : 0};
      const Nanos submitted = submission_time(call, ops.front(), false);
      add_point(call.thread, held ? end_of_own_cost(call) : submitted, submitted, {&room, 1}, id);
    }
    for (const DeviceOpId op : ops) {
      const NodeId submitted = work_until(call.thread, submission_time(call, op, also_waits));
      device_.add(op, submitted, threads_[call.thread].reached);
    }
    queue.push_back(ops.back());
  }

  // Work is handed over when the call returns, unless it was running by then. A blocking copy behind other work was
  // handed over at once.
  [[nodiscard]] Nanos submission_time(const Call& call, DeviceOpId id, bool also_waits) const {
    const DeviceOp& op = trace_.device_ops[id];
    const Nanos latest = op.start >= call.end ? call.end : std::max(call.start, op.start - graph_.latencies.launch);
    const DeviceOpId ahead = device_.tails().of(op.stream);
    const bool was_queued = known(ahead) && trace_.device_ops[ahead].end > end_of_own_cost(call);
    return also_waits && was_queued ? std::min(latest, end_of_own_cost(call)) : latest;
  }

  void add_wait(const Wait& wait) {
    const Call& call = trace_.calls[wait.call];
    const Nanos blocked_from = std::max(threads_[call.thread].reached, end_of_own_cost(call));
    Nanos wake = call.launches() ? graph_.latencies.wake_from_copy : graph_.latencies.wake_from_sync;
    Nanos done = -kForever;
    for (const DeviceOpId op : analysis_.waits.awaited_by(wait)) done = std::max(done, trace_.device_ops[op].end);
    if (done <= call.start) wake = std::clamp<Nanos>(call.end - done, 0, wake);
    edges_.clear();
    for (const DeviceOpId op : analysis_.waits.awaited_by(wait)) {
      if (known(device_.node_of(op))) edges_.push_back({device_.node_of(op), EdgeKind::kWait, wake});
    }

    // Past the wake-up, a copy or a free is doing host work. A sync has none to do, so that time is unexplained.
    const Nanos woken = std::max(blocked_from, done + wake);
    if (call.end - woken <= kJitter) {
      add_point(call.thread, done > call.start ? blocked_from : call.end, call.end, edges_, wait.call);
    } else if (call.is_sync() && call.end - woken > kLongestWakeUp) {
      add_point(call.thread, blocked_from, call.end, edges_, wait.call, call.end - woken);
    } else {
      add_point(call.thread, blocked_from, woken, edges_, wait.call);
    }
  }

  // What remains of the wall time once every thread and stream has finished is the profiler stopping.
  void add_end() {
    if (known(main_)) work_until(main_, last_activity(analysis_));
    edges_.clear();
    Nanos finished = 0;
    for (const ThreadState& state : threads_) {
      if (known(state.last)) edges_.push_back({state.last, EdgeKind::kOrder, 0});
      finished = std::max(finished, state.reached);
    }
    for (const StreamId stream : trace_.streams.ids()) add_edge_from_tail(stream);
    for (const DeviceOp& op : trace_.device_ops) finished = std::max(finished, op.end);
    const NodeId all_done = graph_.add({}, edges_);

    const Interval rest{finished, std::max(finished, trace_.wall)};
    const auto covers_rest = [&](const SpanTable* table) {
      return known(table->innermost_at(main_, rest.start + rest.length() / 2));
    };
    const bool on_main = known(main_) && std::ranges::any_of(trace_.span_tables(), covers_rest);
    graph_.add(on_main ? Node{rest, 0, all_done, main_} : Node{{}, rest.length(), all_done}, {});
  }

  const Analysis& analysis_;
  const Trace& trace_;
  Graph& graph_;
  DeviceSide device_;
  ThreadId main_;
  Column<ThreadId, ThreadState> threads_;
  Column<StreamId, std::vector<DeviceOpId>> queues_;  // The last operation of each launch.
  std::size_t queue_depth_ = std::numeric_limits<std::size_t>::max();
  std::vector<Wait>::const_iterator next_wait_;
  std::vector<HeldLaunch>::const_iterator next_held_;
  std::vector<Edge> edges_;
};

}  // namespace

Graph build_graph(const Analysis& analysis) {
  Graph graph;
  graph.latencies = estimate_latencies(analysis);
  graph.serves_main.resize(analysis.trace.threads.size());
  const std::size_t ops = analysis.trace.device_ops.size();
  graph.nodes.reserve(2 * ops + 2 * analysis.waits.list.size() + 4 * analysis.loop.steps.size() + 1024);
  graph.edges.reserve(3 * ops + 1024);
  GraphBuilder(analysis, graph).build();
  return graph;
}

}  // namespace hotstep::replay
