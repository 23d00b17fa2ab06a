#include "replay/critical_path.h"

namespace hotstep::replay {
namespace {

PathKind path_kind_of(WorkKind kind) {
  if (kind == WorkKind::kCompute) return PathKind::kCompute;
  return kind == WorkKind::kCommunication ? PathKind::kCommunication : PathKind::kCopy;
}

// Takes the path from its end to its start.
class PathLedger {
 public:
  PathLedger(const Analysis& analysis, const Scenario& scenario) : analysis_(analysis), scenario_(scenario) {}

  void add(PathKind kind, const Place& place, Nanos time) {
    if (time != 0) times_[{kind, place}] += time;
  }

  void add_host_work(ThreadId thread, Interval work) {
    if (thread != thread_ || work.end != stretch_.start) {
      flush();
      thread_ = thread;
      stretch_.end = work.end;
    }
    stretch_.start = work.start;
    add_stretch(PathKind::kHost, work);
  }

  // Neighbours of one kind are joined across the short latency between them.
  void add_stretch(PathKind kind, Interval time) {
    constexpr Nanos kShortGap = 20 * kMicrosecond;
    if (!stretches_.empty()) time.end = std::min(time.end, stretches_.back().start);
    if (time.length() <= 0) return;
    const Nanos gap = stretches_.empty() ? 0 : stretches_.back().start - time.end;
    if (gap > kShortGap)
      stretches_.push_back(
          {{time.end, time.end + gap}, gap > kLongestLatency ? PathKind::kUnexplained : PathKind::kLatency});
    if (stretches_.empty() || stretches_.back().kind != kind) stretches_.push_back({time, kind});
    stretches_.back().start = time.start;
  }

  [[nodiscard]] Place place_of(const Node& node) {
    const CallId id = known(node.op) ? analysis_.trace.device_ops[node.op].launch : node.call;
    if (!known(id)) return {};
    if (std::exchange(placed_call_, id) != id) {
      place_ = analysis_.locator.place_at(analysis_.trace.calls[id].thread, analysis_.trace.calls[id].start);
      place_.exact_line = 0;
    }
    return place_;
  }

  CriticalPath finish() {
    flush();
    CriticalPath path{.stretches = {stretches_.rbegin(), stretches_.rend()}};
    for (const auto& [key, time] : times_) {
      path.parts.push_back({key.first, key.second, time});
      path.totals.at(static_cast<std::size_t>(key.first)) += time;
    }
    std::ranges::stable_sort(path.parts, std::greater{}, &PathPart::time);
    return path;
  }

 private:
  void flush() {
    if (!known(thread_) || stretch_.length() == 0) return;
    analysis_.locator.for_each_place(thread_, stretch_, [&](const Place& place, Interval piece) {
      add(PathKind::kHost, place, scenario_.pace[thread_].duration_of(piece));
    });
  }

  const Analysis& analysis_;
  const Scenario& scenario_;
  std::map<std::pair<PathKind, Place>, Nanos> times_;
  std::vector<PathStretch> stretches_;
  ThreadId thread_ = kNone<ThreadId>;
  Interval stretch_;
  CallId placed_call_ = kNone<CallId>;
  Place place_;
};

}  // namespace

std::string_view name_of(PathKind kind) {
  constexpr std::array kNames{"host", "latency", "compute", "copy", "communication", "unexplained"};
  return kNames.at(static_cast<std::size_t>(kind));
}

CriticalPath find_critical_path(const Analysis& analysis, const Graph& graph, const Scenario& scenario,
                                const Schedule& schedule) {
  PathLedger ledger(analysis, scenario);
  Nanos overlap = 0;  // The end of this operation, which ran beside the next one on the path.
  for (auto id = id_at<NodeId>(graph.nodes.size() - 1); known(id);) {
    const Node& node = graph.nodes[id];
    const Place place = ledger.place_of(node);
    ledger.add(PathKind::kUnexplained, place, node.unexplained);
    if (known(node.op)) {
      const DeviceOp& op = analysis.trace.device_ops[node.op];
      ledger.add(path_kind_of(op.kind), place, schedule.duration_of(node) - overlap);
      ledger.add_stretch(path_kind_of(op.kind), op.interval());
    }
    const auto [ready, edge] = schedule.cause_of(node);
    const Nanos delay = edge != nullptr ? ready - schedule.end_of(edge->from) : 0;
    ledger.add(PathKind::kLatency, place, std::max<Nanos>(delay, 0));
    overlap = std::max<Nanos>(-delay, 0);
    if (edge == nullptr && known(node.thread)) ledger.add_host_work(node.thread, node.work);
    id = edge != nullptr ? edge->from : node.previous;
  }
  return ledger.finish();
}

}  // namespace hotstep::replay
