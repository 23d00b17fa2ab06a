#include "analysis/device/workload.h"

namespace hotstep {

Workload& Workload::operator+=(const Workload& other) {
  host += other.host;
  waiting += other.waiting;
  device += other.device;
  device_end = std::max(device_end, other.device_end);
  ops += other.ops;
  kernels += other.kernels;
  compiled_kernels += other.compiled_kernels;
  graph_kernels += other.graph_kernels;
  return *this;
}

WorkloadMeter::WorkloadMeter(const Trace& trace, const Submissions& submissions, const Waits& waits,
                             const Launches& launches)
    : trace_(trace), submissions_(submissions) {
  compiled_regions_ = find_spans(trace, {trace, Tag::kCompiledCode});
  const IntervalSet compiled_time = time_of(compiled_regions_);
  compiled_.reserve(trace.device_ops.size());
  for (const DeviceOp& op : trace.device_ops) {
    compiled_.push_back(
        static_cast<std::uint8_t>(trace.is(op.name, Tag::kGeneratedKernel) ||
                                  (known(op.launch) && compiled_time.holds(trace.calls[op.launch].start))));
  }

  std::vector<Interval> blocked;
  for (const Wait& wait : waits.list) blocked.push_back(trace.calls[wait.call].interval());
  for (const HeldLaunch& held : launches.held) {
    blocked.push_back({trace.calls[held.call].start + launches.typical_cost, trace.calls[held.call].end});
  }
  waiting_ = IntervalSet(std::move(blocked));
  for (const Call& call : trace.calls) {
    if (call.tries_to_launch()) launch_times_.push_back(call.start);
  }
}

Workload WorkloadMeter::in(Interval window) const {
  Workload load{.host = window.length(), .waiting = waiting_.overlap(window)};
  const auto submitted = submissions_.during(trace_.calls_starting_in(window));
  bool runs_in_order = true;
  Nanos last_start = 0;
  for (const DeviceOpId id : submitted) {
    const DeviceOp& op = trace_.device_ops[id];
    if (!known(op.launch)) continue;
    runs_in_order = runs_in_order && op.start >= last_start;
    last_start = op.start;
    load.device += std::max<Nanos>(0, op.end - std::max(op.start, load.device_end));
    load.device_end = std::max(load.device_end, op.end);
    ++load.ops;
    if (!op.is_kernel()) continue;
    ++load.kernels;
    load.compiled_kernels += compiled_[id];
    load.graph_kernels += static_cast<std::size_t>(trace_.calls[op.launch].role == CallRole::kGraphLaunch);
  }
  if (runs_in_order) return load;

  // Streams overtook each other, so the running sum is not their union.
  std::vector<Interval> running;
  for (const DeviceOpId id : submitted) {
    if (known(trace_.device_ops[id].launch)) running.push_back(trace_.device_ops[id].interval());
  }
  load.device = IntervalSet(std::move(running)).length();
  return load;
}

bool WorkloadMeter::launches_or_waits_in(Interval window) const {
  const auto next = std::ranges::lower_bound(launch_times_, window.start);
  return (next != launch_times_.end() && *next < window.end) || !waiting_.touching(window).empty();
}

}  // namespace hotstep
