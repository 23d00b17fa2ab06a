#include "analysis/host/waits.h"

namespace hotstep {
namespace {

// On ROCm, awaited work can be stamped as ending this long after the wait returned.
constexpr Nanos kClockSlack = 20 * kMicrosecond;
// A host that was waiting for an operation returns within this long of its end.
constexpr Nanos kLongestWakeUp = 100 * kMicrosecond;
// A call that is no wait by its name must block this long to count as one.
constexpr Nanos kShortestHiddenWait = 200 * kMicrosecond;
constexpr Nanos kLongestPoll = 20 * kMicrosecond;  // A sync on an event that has passed returns sooner.
constexpr Nanos kCallOverWakeUp = 20;  // A call that only waited spends a small part of its time after the drain.

class WaitFinder {
 public:
  WaitFinder(const Trace& trace, const Submissions& submissions)
      : trace_(trace),
        submissions_(submissions),
        tails_(trace),
        current_stream_(trace.threads.size(), kNone<StreamId>) {}

  Waits find() {
    for (const CallId id : trace_.calls.ids()) {
      for (const DeviceOpId op : submissions_.unlinked_before(id)) tails_.push(op);
      const std::size_t first = waits_.awaited.size();
      if (examine(id)) {
        waits_.list.push_back(
            {id, static_cast<std::uint32_t>(first), static_cast<std::uint32_t>(waits_.awaited.size() - first)});
      } else {
        waits_.awaited.resize(first);
      }
      for (const DeviceOpId op : submissions_.launched_by(id)) {
        tails_.push(op);
        current_stream_[trace_.calls[id].thread] = trace_.device_ops[op].stream;
      }
    }
    return std::move(waits_);
  }

 private:
  bool examine(CallId id) {
    const Call& call = trace_.calls[id];
    switch (call.role) {
      case CallRole::kDeviceSync: await_device(call); return true;
      case CallRole::kStreamSync: await_stream(id); return true;
      case CallRole::kEventSync: await_event(id); return true;
      case CallRole::kAsyncCopy:
      case CallRole::kBlockingCopy: return await_copy(call);
      case CallRole::kFree:
      case CallRole::kAllocate:
      case CallRole::kOther: return drains_device(call);
      default: return false;
    }
  }

  [[nodiscard]] Nanos end_of(DeviceOpId op) const { return known(op) ? trace_.device_ops[op].end : -1; }
  [[nodiscard]] bool done_by_return(DeviceOpId op, const Call& call) const {
    return known(op) && end_of(op) <= call.end + kClockSlack;
  }
  [[nodiscard]] bool released(DeviceOpId op, const Call& call) const {
    return done_by_return(op, call) && end_of(op) > call.start && call.end - end_of(op) <= kLongestWakeUp;
  }
  bool await(DeviceOpId op, const Call& call) {
    if (done_by_return(op, call)) waits_.awaited.push_back(op);
    return done_by_return(op, call);
  }

  // Returns the latest end among the operations awaited, or kForever if the device was still busy afterwards.
  Nanos await_device(const Call& call) {
    const StreamId current = current_stream_[call.thread];
    Nanos drained = -1;
    for (const StreamId stream : tails_.active()) {
      const DeviceOpId tail = tails_.of(stream);
      const bool same_device = !known(current) || trace_.streams[stream].device == trace_.streams[current].device;
      if (same_device || released(tail, call)) drained = std::max(drained, await(tail, call) ? end_of(tail) : kForever);
    }
    return drained;
  }

  // CUDA does not name the stream: it is the thread's latest, unless the timing points at another.
  void await_stream(CallId id) {
    const Call& call = trace_.calls[id];
    const SyncHint* const hint = hint_for(trace_, id);
    DeviceOpId best = tails_.of(hint != nullptr ? hint->stream : current_stream_[call.thread]);
    if (hint == nullptr && !released(best, call) && call.duration() > kLongestWakeUp) {
      for (const StreamId stream : tails_.active()) {
        const DeviceOpId tail = tails_.of(stream);
        if (released(tail, call) && (!released(best, call) || end_of(tail) > end_of(best))) best = tail;
      }
    }
    await(best, call);
  }

  // Unless the profiler recorded the event, the awaited work can be told only by the moment at which the call returned.
  void await_event(CallId id) {
    const Call& call = trace_.calls[id];
    const SyncHint* const hint = hint_for(trace_, id);
    if (hint != nullptr && known(hint->event_stream) && known(hint->event_record)) {
      await(last_op_before(trace_, hint->event_stream, hint->event_record), call);
      return;
    }
    DeviceOpId best = kNone<DeviceOpId>;
    for (const StreamId stream : tails_.active()) {
      const std::vector<DeviceOpId>& ops = trace_.streams[stream].ops;
      const auto after = std::ranges::partition_point(ops, [&](DeviceOpId op) { return end_of(op) <= call.end; });
      const DeviceOpId last = after == ops.begin() ? kNone<DeviceOpId> : std::min(after[-1], tails_.of(stream));
      if (released(last, call) && end_of(last) > end_of(best)) best = last;
    }
    if (call.duration() > kLongestPoll) await(best, call);
  }

  bool await_copy(const Call& call) {
    const bool blocks = call.role == CallRole::kBlockingCopy &&
                        (call.direction != CopyDirection::kOnDevice || trace_.vendor == Vendor::kRocm);
    if (!known(call.first_op)) return blocks && (await(tails_.of(current_stream_[call.thread]), call), true);
    const DeviceOp& copy = trace_.device_ops[call.first_op];
    const DeviceOpId ahead = tails_.of(copy.stream);
    const bool reads_back = copy.pageable && copy.direction == CopyDirection::kToHost;
    const bool stalled = done_by_return(ahead, call) && end_of(ahead) - call.start >= kShortestHiddenWait &&
                         (copy.pageable || released(call.first_op, call));
    if (!blocks && !reads_back && !stalled) return false;
    if (!await(call.first_op, call)) await(ahead, call);
    return true;
  }

  // A free goes on working after the drain; any other call must return right after it.
  bool drains_device(const Call& call) {
    if (call.duration() < kShortestHiddenWait) return false;
    const Nanos drained = await_device(call);
    if (drained == kForever || drained - call.start < kShortestHiddenWait) return false;
    return call.role == CallRole::kFree ||
           call.end - drained <= std::min(kLongestWakeUp, call.duration() / kCallOverWakeUp);
  }

  const Trace& trace_;
  const Submissions& submissions_;
  StreamTails tails_;
  Column<ThreadId, StreamId> current_stream_;
  Waits waits_;
};

}  // namespace

Waits find_waits(const Trace& trace, const Submissions& submissions) { return WaitFinder(trace, submissions).find(); }

const SyncHint* hint_for(const Trace& trace, CallId call) {
  const auto found = std::ranges::lower_bound(trace.sync_hints, call, {}, &SyncHint::call);
  return found != trace.sync_hints.end() && found->call == call ? &*found : nullptr;
}

DeviceOpId last_op_before(const Trace& trace, StreamId stream, CallId call) {
  const std::vector<DeviceOpId>& ops = trace.streams[stream].ops;
  const auto after = std::ranges::partition_point(ops, [&](DeviceOpId id) {
    const DeviceOp& op = trace.device_ops[id];
    return known(op.launch) ? op.launch < call : op.queued_before_window || op.start < trace.calls[call].start;
  });
  return after == ops.begin() ? kNone<DeviceOpId> : after[-1];
}

}  // namespace hotstep
