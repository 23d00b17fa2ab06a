#include "replay/scenario.h"

#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <map>

#include "base/error.h"
#include "base/gallop.h"
#include "base/units.h"
#include "replay/capture.h"

namespace hotstep::replay {
namespace {

constexpr Nanos kGraphLaunchCost = 10 * kMicrosecond;
// The device starts on a large graph while the host is still submitting the rest.
constexpr std::size_t kLaunchesSubmittedTogether = 128;
constexpr double kCopyStartUp = 2 * kMicrosecond;
constexpr double kSlowestScale = 1000;  // Keeps stacked slow-downs within the range of Nanos.

// Where on each thread an edit applies.
using Cover = std::map<ThreadId, IntervalSet>;

std::size_t index_of(const Edit& edit, std::size_t count, std::string_view noun) {
  const std::string& text = edit.text;
  std::size_t number = 0;
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (failure != std::errc{} || end != text.data() + text.size() || number == 0 || number > count) {
    throw Error(fmt::format("{} '{}' is not among this trace's {}; `report --verbose` gives the ids",
                            flag_of(edit.kind), text, counted(count, noun)));
  }
  return number - 1;
}

class Resolver {
 public:
  Resolver(const Analysis& analysis, const Graph& graph)
      : analysis_(analysis), trace_(analysis.trace), graph_(graph), main_(analysis.locator.main_thread()) {}

  void apply(const Edit& edit, const Selector& selector) {
    if (edit.kind == Edit::Kind::kDropSyncId)
      return drop_group(index_of(edit, analysis_.syncs.groups.size(), "sync site"));
    if (edit.kind == Edit::Kind::kDropHostId) {
      const std::vector<HostWork>& sites = analysis_.host_work().list;
      speed_up_host({{main_, IntervalSet(sites[index_of(edit, sites.size(), "host site")].times)}}, 0);
      return;
    }
    if (edit.kind == Edit::Kind::kPinCopyId)
      return pin(analysis_.copies[index_of(edit, analysis_.copies.size(), "copy site")], edit.factor);
    if (edit.kind == Edit::Kind::kDeviceSpeedupId) {
      const std::vector<OperatorRate>& rates = analysis_.efficiency.operators;
      for (const DeviceOpId id : rates[index_of(edit, rates.size(), "rated operator")].kernels)
        scale_device_op(id, 1 / edit.factor);
      return;
    }
    const auto& [names, spans, names_device_work] = selector.select(edit.text);
    if (spans.empty() && names_device_work && edit.kind != Edit::Kind::kDeviceSpeedup) {
      throw Error(fmt::format("{} '{}' matches device work only, and this edit needs a host span", flag_of(edit.kind),
                              edit.text));
    }
    if (spans.empty() && !names_device_work) refuse_unmatched(trace_, flag_of(edit.kind), edit.text);

    std::size_t changed = 0;
    std::string_view unchanged;
    if (edit.kind == Edit::Kind::kDropSync) {
      changed = drop_waits(cover_of(spans));
      unchanged = "hold no host wait";
    } else if (edit.kind == Edit::Kind::kHostSpeedup) {
      changed = speed_up_host(cover_of(spans), 1 / edit.factor);
      unchanged = "are on a thread that launches nothing and that nothing is seen to wait for";
    } else if (edit.kind == Edit::Kind::kDeviceSpeedup) {
      changed = speed_up_device(names, cover_of(spans), 1 / edit.factor);
      unchanged = "launch no device work";
    } else {
      changed = launch_as_graphs(spans);
      unchanged = "launch too little in a row that a graph could hold, or do so as a graph already";
    }
    if (changed == 0) {
      scenario_.notes.push_back(
          fmt::format("{} '{}' changes nothing: the spans that match {}.", flag_of(edit.kind), edit.text, unchanged));
    }
  }

  Scenario finish() {
    scenario_.pace.resize(trace_.threads.size());
    for (auto& [thread, edges] : host_edges_) {
      std::ranges::stable_sort(edges, {}, &HostEdge::time);
      std::vector<HostPace::Change> changes;
      std::map<double, int> active;
      for (const HostEdge& edge : edges) {
        active[edge.scale] += edge.opens ? 1 : -1;
        if (active[edge.scale] == 0) active.erase(edge.scale);
        double scale = 1;
        for (const auto& [one, count] : active) scale *= std::min(kSlowestScale, std::pow(one, count));
        changes.push_back({std::max<Nanos>(edge.time, 0), std::min(scale, kSlowestScale), edge.added});
      }
      scenario_.pace[thread] = HostPace(changes);
    }
    if (has_graphs_) keep_loading_exposed();
    if (syncs_between_graphs_ > 0) {
      scenario_.notes.push_back(
          fmt::format("A graph cannot hold a sync, so the launches are split at {}. --drop-sync takes one out.",
                      counted(syncs_between_graphs_, "sync")));
    }
    return std::move(scenario_);
  }

 private:
  struct HostEdge {
    Nanos time;
    double scale;
    bool opens;
    Nanos added = 0;
  };

  [[nodiscard]] Cover cover_of(const HostSpans& spans) const {
    std::vector<ThreadId> servants;
    for (const ThreadId thread : trace_.threads.ids()) {
      if (graph_.serves_main[thread] != 0) servants.push_back(thread);
    }
    Cover cover;
    for (const HostSpan& span : spans) {
      cover[span.thread].append(span);
      if (span.thread != main_) continue;
      for (const ThreadId thread : servants) cover[thread].append(span);
    }
    return cover;
  }

  [[nodiscard]] static bool holds(const Cover& cover, const Call& call) {
    const auto found = cover.find(call.thread);
    return found != cover.end() && found->second.holds(call.start);
  }

  void mark(CallId call, std::uint8_t flag) {
    scenario_.unblocked.resize(trace_.calls.size());
    scenario_.unblocked[call] |= flag;
  }

  std::size_t drop_waits(const Cover& cover) {
    std::size_t dropped = 0;
    for (const Wait& wait : analysis_.waits.list) {
      if (!holds(cover, trace_.calls[wait.call])) continue;
      mark(wait.call, Scenario::kNoWait);
      ++dropped;
    }
    return dropped;
  }

  void drop_group(std::size_t group) {
    for (const Sync& sync : analysis_.syncs.list) {
      if (sync.group != group) continue;
      mark(sync.first_call, Scenario::kNoWait);
      mark(sync.last_call, Scenario::kNoWait);
    }
  }

  std::size_t speed_up_host(const Cover& cover, double scale) {
    for (const auto& [thread, times] : cover) {
      std::vector<HostEdge>& edges = host_edges_[thread];
      for (const Interval& time : times.parts())
        edges.insert(edges.end(), {{time.start, scale, true}, {time.end, scale, false}});
    }
    return static_cast<std::size_t>(
        std::ranges::any_of(graph_.nodes, [&](const Node& node) { return cover.contains(node.thread); }));
  }

  void scale_device_op(DeviceOpId id, double scale) {
    scenario_.device_scale.resize(trace_.device_ops.size(), 1);
    scenario_.device_scale[id] = static_cast<float>(std::min(kSlowestScale, scenario_.scale_of(id) * scale));
  }

  std::size_t speed_up_device(const NameSet& names, const Cover& cover, double scale) {
    std::size_t changed = 0;
    for (const DeviceOpId id : trace_.device_ops.ids()) {
      const DeviceOp& op = trace_.device_ops[id];
      if (!names(op.name) && !(known(op.launch) && holds(cover, trace_.calls[op.launch]))) continue;
      scale_device_op(id, scale);
      ++changed;
    }
    return changed;
  }

  // The host's work from a capture's first launch to its last becomes one launch. What comes before and after stays.
  std::size_t launch_as_graphs(const HostSpans& spans) {
    const Captures captures = find_captures(analysis_, graph_, spans);
    syncs_between_graphs_ += captures.syncs_between;
    HostSpans captured;
    for (const auto& [launches, time] : captures.list) {
      std::vector<HostEdge> costs;
      Nanos total = 0;
      for (std::size_t first = 0; first < launches.size(); first += kLaunchesSubmittedTogether) {
        Nanos cost = first == 0 ? kGraphLaunchCost : 0;
        for (std::size_t at = first; at < std::min(launches.size(), first + kLaunchesSubmittedTogether); ++at)
          cost += std::ssize(analysis_.submissions.launched_by(launches[at])) * graph_.latencies.graph_cost_per_node;
        costs.push_back({trace_.calls[launches[first]].start, 1, true, cost});
        total += cost;
      }
      if (total >= time.length() || scenario_.has(launches.front(), Scenario::kInGraph)) continue;
      for (const CallId id : launches) mark(id, Scenario::kInGraph);
      captured.push_back(time);
      for (std::size_t part = 0; part < costs.size(); ++part) {
        std::vector<HostEdge>& edges = host_edges_[trace_.calls[launches[part * kLaunchesSubmittedTogether]].thread];
        edges.insert(edges.end(), {costs[part], {costs[part].time, 1, false}});
      }
    }
    speed_up_host(cover_of(outermost(captured)), 0);
    has_graphs_ |= !captured.empty();
    return captured.size();
  }

  // A host that graphs have freed would load the next batch while the device works. That gain is counted for the fix
  // to the loader, so that one cause is not priced twice.
  void keep_loading_exposed() {
    Nanos recorded = 0;
    Nanos edited = 0;
    for (const HostSpan& load : analysis_.landmarks.data_loading) {
      recorded += load.length();
      edited += scenario_.pace[main_].duration_of(load);
    }
    scenario_.exposes_loading = recorded > 0 && edited >= recorded - recorded / 100;
    if (scenario_.exposes_loading)
      scenario_.notes.emplace_back(
          "Data loading idles the device as it did. If it overlaps the graphs, the gain is larger.");
  }

  // The host no longer stages the data. A sync that follows the copy stays, since it is a cause of its own.
  void pin(const CopyGroup& copies, double gigabytes_per_second) {
    std::map<ThreadId, std::vector<Interval>> staged;
    for (const DeviceOpId id : copies.pageable) {
      const DeviceOp& op = trace_.device_ops[id];
      const Call& call = trace_.calls[op.launch];
      const double pinned = kCopyStartUp + static_cast<double>(op.bytes) / gigabytes_per_second;
      if (op.bytes > 0 && pinned < static_cast<double>(op.duration()))
        scale_device_op(id, pinned / static_cast<double>(op.duration()));
      staged[call.thread].push_back({call.start + analysis_.launches.typical_cost, call.end});
      if (op.direction == CopyDirection::kToDevice && call.role == CallRole::kAsyncCopy)
        mark(op.launch, Scenario::kNoWait);
    }
    for (auto& [thread, times] : staged) speed_up_host({{thread, IntervalSet(std::move(times))}}, 0);
  }

  const Analysis& analysis_;
  const Trace& trace_;
  const Graph& graph_;
  ThreadId main_;
  Scenario scenario_;
  std::map<ThreadId, std::vector<HostEdge>> host_edges_;
  std::size_t syncs_between_graphs_ = 0;
  bool has_graphs_ = false;
};

}  // namespace

HostPace::HostPace(const std::vector<Change>& in_order) {
  Piece last{-1, 1, -1};
  pieces_.push_back(last);
  for (const Change& change : in_order) {
    last.elapsed += static_cast<double>(change.time - last.start) * last.scale + static_cast<double>(change.added);
    last.start = change.time;
    last.scale = change.scale;
    pieces_.push_back(last);
  }
}

double HostPace::edited_clock(Nanos time) const {
  const Piece& piece = pieces_[hint_ = last_at_most<&Piece::start>(pieces_, std::max<Nanos>(time, 0) - 1, hint_)];
  return piece.elapsed + static_cast<double>(time - piece.start) * piece.scale;
}

Nanos HostPace::duration_of(Interval work) const {
  if (pieces_.size() < 2 || work.length() == 0) return work.length();
  const Nanos start = std::llround(edited_clock(work.start));
  return std::llround(edited_clock(work.end)) - start;
}

Scenario resolve(const Analysis& analysis, const Graph& graph, const Selector& selector, const Edits& edits) {
  Resolver resolver(analysis, graph);
  for (const Edit& edit : edits) resolver.apply(edit, selector);
  return resolver.finish();
}

Scenario ideal_host(const Analysis& analysis) {
  Scenario scenario;
  scenario.pace.assign(analysis.trace.threads.size(), HostPace({{0, 0, 0}}));
  scenario.unblocked.assign(analysis.trace.calls.size(), Scenario::kNoWait);
  return scenario;
}

Scenario device_floor(const Analysis& analysis) {
  Scenario scenario = ideal_host(analysis);
  scenario.no_delays = true;
  for (const DeviceOp& op : analysis.trace.device_ops) scenario.device_scale.push_back(op.pageable ? 0 : 1);
  return scenario;
}

}  // namespace hotstep::replay
