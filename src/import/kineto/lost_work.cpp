#include "import/kineto/lost_work.h"

#include <fmt/format.h>

#include "base/units.h"

namespace hotstep::kineto {
namespace {

// While a stream is captured, launches from any thread only record a graph.
IntervalSet capture_times(const Trace& trace) {
  std::vector<Interval> captures;
  Nanos since = 0;
  int open = 0;
  for (const Call& call : trace.calls) {
    if (call.role == CallRole::kBeginCapture && open++ == 0) since = call.start;
    if (call.role != CallRole::kEndCapture) continue;
    captures.push_back({since, call.end});
    open = std::max(open - 1, 0);
  }
  if (open > 0) captures.push_back({since, kForever});
  return IntervalSet(std::move(captures));
}

// A copy or memset of zero bytes has no device work either, so only launches of kernels and graphs count.
void mark_fruitless_launches(Trace& trace, FaultLog& faults) {
  const IntervalSet captures = capture_times(trace);
  Column<ThreadId, CallId> outer(trace.threads.size(), kNone<CallId>);
  std::vector<CallId> suspects;
  for (const CallId id : trace.calls.ids()) {
    const Call& call = trace.calls[id];
    if (call.role != CallRole::kLaunch && call.role != CallRole::kGraphLaunch && !call.launches()) continue;
    // A runtime call and the driver call inside it are one launch.
    const CallId around = outer[call.thread];
    if (known(around) && call.start < trace.calls[around].end && call.end <= trace.calls[around].end) {
      if (call.launches() && !suspects.empty() && suspects.back() == around) suspects.pop_back();
      continue;
    }
    outer[call.thread] = id;
    if (!call.launches() && !captures.holds(call.start)) suspects.push_back(id);
  }
  for (const CallId id : suspects) {
    Call& call = trace.calls[id];
    call.lost_work = true;
    faults.note(Fault::kLostKernels,
                [&] { return fmt::format("{}, {} in", quoted_name(trace.text(call.name)), format_time(call.start)); });
  }
}

// Lost work is over when its thread's next recorded work starts, or its next wait for the whole device returns.
void add_times_of_lost_work(const Trace& trace, std::vector<Interval>& unknown) {
  Column<ThreadId, Nanos> since(trace.threads.size(), kForever);
  for (const Call& call : trace.calls) {
    Nanos& start = since[call.thread];
    if (call.lost_work) {
      start = std::min(start, call.start);
    } else if (start != kForever && (known(call.first_op) || call.role == CallRole::kDeviceSync)) {
      unknown.push_back({start, known(call.first_op) ? trace.device_ops[call.first_op].start : call.end});
      start = kForever;
    }
  }
  for (const Nanos start : since) {
    if (start != kForever) unknown.push_back({start, trace.wall});
  }
}

// When the device profiler's buffer fills, calls and kernels both stop without a mark. What shows is operators that
// always launched something before, and now never do.
std::optional<Nanos> time_recording_stopped(const Trace& trace) {
  constexpr std::size_t kEnoughOperators = 50;
  const auto last =
      std::find_if(trace.calls.rbegin(), trace.calls.rend(), [](const Call& call) { return call.launches(); });
  if (last == trace.calls.rend()) return std::nullopt;
  // Work on host tensors uses the same operators, but follows a read-back, and the profiler's closing sync follows it.
  const auto is_sync = [](const Call& call) {
    return call.role == CallRole::kDeviceSync || call.role == CallRole::kStreamSync;
  };
  if (last->direction == CopyDirection::kToHost || std::any_of(trace.calls.rbegin(), last, is_sync))
    return std::nullopt;
  const SpanTable& operators = trace.operators;
  const IdRange<SpanId> later = operators.starting_in(last->thread, {last->end, kForever});
  if (later.size() < kEnoughOperators) return std::nullopt;

  enum class Habit : std::uint8_t { kUnseen, kAlwaysLaunches, kMayNotLaunch };
  Column<StringId, Habit> habits(trace.names.size(), Habit::kUnseen);
  std::vector<Nanos> launches;
  for (const Call& call : trace.calls) {
    if (call.launches() && call.thread == last->thread) launches.push_back(call.start);
  }
  for (const SpanId id : operators.starting_in(last->thread, {0, last->start})) {
    const auto next = std::ranges::lower_bound(launches, operators.start[id]);
    Habit& habit = habits[operators.name[id]];
    const bool launched = next != launches.end() && *next <= operators.end[id];
    habit = launched && habit != Habit::kMayNotLaunch ? Habit::kAlwaysLaunches : Habit::kMayNotLaunch;
  }
  std::size_t silent = 0;
  for (const SpanId id : later)
    silent += static_cast<std::size_t>(habits[operators.name[id]] == Habit::kAlwaysLaunches);
  return silent >= kEnoughOperators ? std::optional(last->end) : std::nullopt;
}

}  // namespace

void mark_lost_work(Trace& trace, FaultLog& faults) {
  mark_fruitless_launches(trace, faults);
  std::vector<Interval> unknown(trace.unobserved.parts().begin(), trace.unobserved.parts().end());
  add_times_of_lost_work(trace, unknown);
  if (trace.cut_short) {
    unknown.push_back({trace.device_ops.empty() ? 0 : trace.device_ops.back().end, trace.wall});
  } else if (const std::optional<Nanos> stopped = time_recording_stopped(trace)) {
    faults.note(Fault::kRecordingStopped, [&] { return format_time(*stopped); });
    unknown.push_back({*stopped, trace.wall});
  }
  trace.unobserved = IntervalSet(std::move(unknown));
}

}  // namespace hotstep::kineto
