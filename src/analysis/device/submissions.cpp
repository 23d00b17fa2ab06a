#include "analysis/device/submissions.h"

#include <numeric>

namespace hotstep {

Submissions::Submissions(const Trace& trace) : order_(trace.device_ops.size()), first_(2 * trace.calls.size() + 3) {
  constexpr Nanos kBackToBack = 20 * kMicrosecond;
  Column<DeviceOpId, std::size_t> slot(trace.device_ops.size());
  std::size_t linked = 0;
  for (const Stream& stream : trace.streams) {
    DeviceOpId previous = kNone<DeviceOpId>;
    for (const DeviceOpId id : stream.ops) {
      const DeviceOp& op = trace.device_ops[id];
      if (known(op.launch)) {
        slot[id] = 2 * row(op.launch) + 1;
        ++linked;
      } else if (!op.queued_before_window) {
        const bool was_queued = known(previous) && op.start - trace.device_ops[previous].end < kBackToBack;
        slot[id] = was_queued ? (slot[previous] + 1) / 2 * 2 : 2 * trace.calls_starting_in({0, op.start}).last;
        ++unlinked_;
      }
      previous = id;
    }
    std::size_t next = 2 * trace.calls.size();
    for (auto id = stream.ops.rbegin(); id != stream.ops.rend(); ++id) {
      if (!known(trace.device_ops[*id].launch)) slot[*id] = std::min(slot[*id], next / 2 * 2);
      next = slot[*id];
    }
  }
  constexpr std::size_t kLinkedForEachUnlinked = 10;  // With fewer, the totals of a step would be well off.
  mostly_linked_ = trace.device_ops.empty() || (linked > 0 && kLinkedForEachUnlinked * unlinked_ <= linked);

  // A counting sort. The counts start two places late: summing and then placing each move them one place forward.
  for (const std::size_t one : slot) ++first_[one + 2];
  std::partial_sum(first_.begin(), first_.end(), first_.begin());
  for (const DeviceOpId id : trace.device_ops.ids()) order_[first_[slot[id] + 1]++] = id;
  first_.pop_back();
}

void StreamTails::push(DeviceOpId op) {
  constexpr std::size_t kMostActiveStreams = 128;
  const StreamId stream = trace_.device_ops[op].stream;
  DeviceOpId& last = last_[stream];
  // Nodes of a graph can overlap, and the one that ends last holds the stream.
  if (!known(last) || trace_.device_ops[op].end >= trace_.device_ops[last].end) last = op;
  if (!active_.empty() && active_.back() == stream) return;
  std::erase(active_, stream);
  if (active_.size() == kMostActiveStreams) active_.erase(active_.begin());
  active_.push_back(stream);
}

}  // namespace hotstep
