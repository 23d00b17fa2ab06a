#include "analysis/device/launches.h"

#include "base/stats.h"

namespace hotstep {
namespace {

// CUDA's queue holds about 1,024 launches, and fewer when their arguments are large.
constexpr std::size_t kShallowestFullQueue = 400;
constexpr double kNearDeepestPct = 90;  // The depth at which a queue is full varies with the arguments in it.
constexpr Nanos kUsualLaunchCost = 5 * kMicrosecond;  // For a trace with no sample of its own.

std::optional<Spread> spread_of(const std::vector<Nanos>& samples) {
  if (samples.empty()) return std::nullopt;
  return Spread{samples.size(), median(samples).value_or(0), quantile(samples, 0.95).value_or(0),
                std::ranges::max(samples)};
}

struct Backlog {
  CallId call;
  DeviceOpId last_finished;  // When the call returned.
  std::uint32_t depth;
};

// A slow launch is a wait if the queue was near its deepest, and a place came free just before the call returned.
void find_held(const Trace& trace, const std::vector<Backlog>& backlogs, Launches& launches) {
  constexpr Nanos kLongestWakeUp = 50 * kMicrosecond;
  constexpr std::size_t kFewestHeld = 8;
  std::size_t slow_at_depth = 0;
  std::size_t marked = 0;
  for (const auto& [id, release, depth] : backlogs) {
    const Call& call = trace.calls[id];
    if (!known(release) || call.duration() < 2 * launches.typical_cost + 2 * kMicrosecond) continue;
    const bool driver_says_so = !trace.queue_full.touching(call.interval()).empty();
    const bool deep = depth >= kShallowestFullQueue && percent(depth, launches.max_depth) >= kNearDeepestPct;
    const Nanos freed = trace.device_ops[release].end;
    slow_at_depth += static_cast<std::size_t>(deep);
    if (freed > call.start && (driver_says_so || (deep && call.end - freed <= kLongestWakeUp))) {
      launches.held.push_back({id, release});
      marked += static_cast<std::size_t>(driver_says_so);
    }
  }
  if (marked == 0 && (launches.held.size() < kFewestHeld || !at_least_half(launches.held.size(), slow_at_depth)))
    launches.held.clear();
  for (const HeldLaunch& held : launches.held)
    launches.held_time += trace.calls[held.call].duration() - launches.typical_cost;
}

}  // namespace

Launches measure_launches(const Trace& trace, const Submissions& submissions) {
  struct Queue {
    std::vector<DeviceOpId> launched;  // The last operation of each launch.
    std::size_t finished = 0;
  };
  Column<StreamId, Queue> queues(trace.streams.size());
  std::vector<Nanos> latencies;
  std::vector<Nanos> queued;
  std::vector<Nanos> costs;
  std::vector<Backlog> backlogs;
  for (const CallId id : trace.calls.ids()) {
    for (const DeviceOpId op : submissions.unlinked_before(id))
      queues[trace.device_ops[op].stream].launched.push_back(op);
    const std::span<const DeviceOpId> ops = submissions.launched_by(id);
    if (ops.empty()) continue;
    const Call& call = trace.calls[id];
    const DeviceOp& first = trace.device_ops[ops.front()];
    Queue& queue = queues[first.stream];
    const bool idle = queue.launched.empty() || trace.device_ops[queue.launched.back()].end <= call.start;
    if (!idle) queued.push_back(std::max<Nanos>(0, first.start - call.end));
    if (idle && call.role == CallRole::kLaunch) latencies.push_back(std::max<Nanos>(0, first.start - call.start));

    while (queue.finished < queue.launched.size() && trace.device_ops[queue.launched[queue.finished]].end <= call.end) {
      ++queue.finished;
    }
    const auto depth = static_cast<std::uint32_t>(queue.launched.size() - queue.finished);
    backlogs.push_back({id, queue.finished > 0 ? queue.launched[queue.finished - 1] : kNone<DeviceOpId>, depth});
    if (call.role == CallRole::kLaunch && depth < kShallowestFullQueue) costs.push_back(call.duration());
    queue.launched.push_back(trace.device_ops[ops.back()].stream == first.stream ? ops.back() : ops.front());
  }

  Launches launches{.count = backlogs.size()};
  if (!trace.clock_skew) launches.latency = spread_of(latencies);
  launches.queued = spread_of(queued);
  launches.typical_cost = median(std::move(costs)).value_or(kUsualLaunchCost);
  std::vector<std::size_t> depths;
  depths.reserve(backlogs.size());
  for (const Backlog& backlog : backlogs) depths.push_back(backlog.depth);
  launches.max_depth = depths.empty() ? 0 : std::ranges::max(depths);
  launches.median_depth = median(std::move(depths)).value_or(0);
  find_held(trace, backlogs, launches);
  return launches;
}

}  // namespace hotstep
