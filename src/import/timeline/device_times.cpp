
#include <fmt/format.h>

#include "base/units.h"
#include "import/timeline/stages.h"

namespace hotstep::timeline {
namespace {

constexpr Nanos kDeviceRounding = kMicrosecond;
// A dependent launch starts a kernel before the one ahead of it ends, but cannot end it first.
constexpr Nanos kLongestSoundCover = 10 * kMicrosecond;
constexpr Nanos kLongestSoundOverlap = kMillisecond;
constexpr Nanos kLongestParallelCover = kSecond;  // Where work may run side by side, as in a graph.
constexpr Nanos kLongestDrift = 10 * kMillisecond;
constexpr Nanos kLongestShift = Nanos{40} * 24 * 3600 * kSecond;  // Longer than any trace; bounds the arithmetic.

void note(Rows& rows, Fault fault, const DeviceOp& op) {
  rows.faults.note(fault,
                   [&] { return fmt::format("{}, {} in", quoted_name(rows.strings[op.name]), format_time(op.start)); });
}

Nanos lead_over_launch(const DeviceOp& op, const Trace& trace) {
  return known(op.launch) ? trace.calls[op.launch].start - op.start : 0;
}

// Pushes each early operation to its launch, and what was queued behind it as far as it must go.
void move_behind_launches(std::vector<LinkedOp>& ops, const Trace& trace) {
  std::vector<DeviceOp*> in_launch_order;
  for (LinkedOp& linked : ops) {
    if (known(linked.op.launch)) in_launch_order.push_back(&linked.op);
  }
  std::ranges::stable_sort(in_launch_order, {}, [](const DeviceOp* op) { return std::pair(op->launch, op->start); });
  struct Last {
    CallId launch = kNone<CallId>;
    Nanos shift = 0;
    Nanos moved_end = 0;
  };
  Column<StreamId, Last> last(trace.streams.size());
  for (DeviceOp* op : in_launch_order) {
    Last& before = last[op->stream];
    Nanos shift = before.shift;
    if (before.launch != op->launch) {
      shift = std::max({Nanos{0}, lead_over_launch(*op, trace), std::min(before.shift, before.moved_end - op->start)});
      // One wild stamp among sound neighbours belongs behind the work launched before it.
      if (lead_over_launch(*op, trace) > kHarmlessSkew) shift = std::max(shift, before.moved_end - op->start);
    }
    shift = std::min(std::max(shift, -op->start), kLongestShift);
    op->start += shift;
    op->end += shift;
    before = {op->launch, shift, op->end};
  }
}

void check_launch_order(std::vector<LinkedOp>& ops, Rows& rows, Trace& trace) {
  Nanos worst = 0;
  for (const LinkedOp& linked : ops) worst = std::max(worst, lead_over_launch(linked.op, trace));
  trace.clock_skew = rows.clock_skew;
  if (worst <= kDeviceRounding) return;
  trace.clock_skew = true;
  const bool move = worst > kHarmlessSkew;
  for (const LinkedOp& linked : ops) {
    if (lead_over_launch(linked.op, trace) > kDeviceRounding) {
      note(rows, move ? Fault::kKernelBeforeLaunch : Fault::kClockSkew, linked.op);
    }
  }
  if (move) move_behind_launches(ops, trace);
}

// The last call, if it waits for the only device. Nothing that was launched before it can end long after it.
const Call* closing_sync(const Trace& trace) {
  const bool closes =
      trace.devices.size() == 1 && !trace.calls.empty() && trace.calls.back().role == CallRole::kDeviceSync;
  return closes ? &trace.calls.back() : nullptr;
}

void set_overruns_aside(std::vector<LinkedOp>& ops, Rows& rows, Trace& trace) {
  // The first operation of the next launch on each stream, found from the back.
  struct Next {
    const LinkedOp* nearest = nullptr;
    const LinkedOp* of_later_launch = nullptr;
  };
  Column<StreamId, Next> next(trace.streams.size());
  const Call* const closing = rows.has_window ? nullptr : closing_sync(trace);
  std::vector<std::pair<LinkedOp*, Nanos>> overruns;
  for (auto linked = ops.rbegin(); linked != ops.rend(); ++linked) {
    Next& after = next[linked->op.stream];
    const LinkedOp* later =
        after.nearest != nullptr && after.nearest->order != linked->order ? after.nearest : after.of_later_launch;
    const Nanos end = linked->op.end;
    const bool breaks_order =
        linked->order != 0 && later != nullptr &&
        (end - later->op.end > kLongestSoundCover || end - later->op.start > kLongestSoundOverlap);
    if (breaks_order) {
      overruns.emplace_back(&*linked, later->op.start);
    } else if (after.nearest != nullptr && end - after.nearest->op.end > kLongestParallelCover) {
      overruns.emplace_back(&*linked, after.nearest->op.start);
    } else if (closing != nullptr && known(linked->op.launch) && trace.calls[linked->op.launch].end <= closing->start &&
               end - closing->end > kLongestDrift) {
      overruns.emplace_back(&*linked, closing->end);
    } else {
      after = {&*linked, later};
    }
  }

  std::vector<Interval> unknown;
  for (auto overrun = overruns.rbegin(); overrun != overruns.rend(); ++overrun) {
    DeviceOp& op = overrun->first->op;
    note(rows, Fault::kOverrun, op);
    unknown.push_back({op.start, overrun->second});
    if (known(op.launch)) trace.calls[op.launch].lost_work = true;
    op.stream = kNone<StreamId>;
  }
  trace.unobserved = IntervalSet(std::move(unknown));
  std::erase_if(ops, [](const LinkedOp& linked) { return !known(linked.op.stream); });
}

}  // namespace

void settle_device_times(std::vector<LinkedOp>& ops, Rows& rows, Trace& trace) {
  check_launch_order(ops, rows, trace);
  const auto by_start = [](const LinkedOp& linked) { return std::pair(linked.op.start, linked.op.end); };
  if (!std::ranges::is_sorted(ops, {}, by_start)) std::ranges::stable_sort(ops, {}, by_start);
  set_overruns_aside(ops, rows, trace);
}

}  // namespace hotstep::timeline
