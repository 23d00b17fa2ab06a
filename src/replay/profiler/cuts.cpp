#include "replay/profiler/cuts.h"

#include "analysis/loop/landmarks.h"
#include "replay/profiler/boundaries.h"
#include "replay/profiler/ramp.h"

namespace hotstep::profiler {
namespace {

// If the gap before an event is shorter than its cost, the rest is taken from the next gaps, up to this many events.
constexpr Nanos kMostEventsOwed = 4;

// A cut leaves a sixteenth of each slice, so that events keep their order.
Nanos most_of(Nanos length) { return length - (length + 15) / 16; }

// Where on each thread the profiler does work of its own, in which nothing else is recorded.
Column<ThreadId, IntervalSet> buffer_work(const Trace& trace) {
  Column<ThreadId, IntervalSet> times(trace.threads.size());
  for (const DriverOverhead& overhead : trace.overheads) {
    if (overhead.kind == DriverOverhead::Kind::kProfiler) times[overhead.thread].append(overhead);
  }
  return times;
}

// Takes the boundaries of one thread in order.
class Cutter {
 public:
  struct Input {
    const Trace& trace;
    const EventCosts& costs;
    NameSet builtins;
    NameSet controls;  // The functions that start, step and stop the profiler.
  };

  Cutter(const Input& input, ThreadId thread, std::span<const RampCost> ramps, const IntervalSet& buffer_work)
      : input_(input),
        thread_(thread),
        per_operator_(input.costs.per_operator.value_or(0)),
        per_python_call_(input.costs.per_python_call.value_or(0)),
        ramps_(ramps),
        buffer_work_(buffer_work.parts()) {
    cuts.reserve(3 * (input.trace.frames.of_thread[thread].size() + input.trace.operators.of_thread[thread].size()) /
                 2);
  }

  [[gnu::always_inline]] void pass(const Boundary& next, Interval slice) {
    if (!buffer_work_.empty()) cut_buffer_work(slice);
    const bool is_frame = next.kind == Boundary::Kind::kFrame;
    Nanos room = in_call_ ? 0 : most_of(slice.length());
    if (in_builtin_ && is_frame && !next.opens) room = std::min(room, input_.costs.inside_builtin);
    Nanos cut = 0;
    const auto pay = [&](Nanos& owed, Nanos& part) {
      const Nanos amount = std::min(owed, room - cut);
      owed -= amount;
      part += amount;
      cut += amount;
    };

    Nanos ramp = 0;
    if (is_frame && next.opens && !ramps_.empty() && ramps_.front().frame == next.span) {
      ramp = ramps_.front().before;
      ramps_ = ramps_.subspan(1);
    }
    if (slice.start < controls_until_) {
      Nanos all = room;
      pay(all, parts.bookkeeping);
    } else if (is_frame && next.opens) {
      // A ramp is measured as a whole gap, so it holds most of the fixed cost too.
      const Nanos fixed = std::max(input_.costs.inside_builtin, per_python_call_ - ramp);
      owed_for_python_ = std::min(owed_for_python_ + fixed, kMostEventsOwed * per_python_call_);
      room = std::max(room, std::min(ramp, slice.length() - 1));
      pay(ramp, parts.ramp);
    } else if (next.opens && next.kind != Boundary::Kind::kCall) {
      owed_for_operators_ = std::min(owed_for_operators_ + per_operator_, kMostEventsOwed * per_operator_);
    }
    pay(owed_for_operators_, parts.operators);
    pay(owed_for_python_, parts.python_calls);
    // What is owed for the last event lies right after it, where it joins the cut before that event.
    cuts.append(next.opens ? Interval{slice.end - cut, slice.end} : Interval{slice.start, slice.start + cut});

    in_builtin_ = is_frame && next.opens && input_.builtins(next.name);
    if (next.kind == Boundary::Kind::kCall) in_call_ = next.opens;
    if (is_frame && next.opens && input_.controls(next.name)) enter_control(input_.trace.frames.interval(next.span));
  }

  ThreadCuts cuts;
  CostParts parts;

 private:
  // Work during which this thread did something else ran on another, and did not hold it up.
  void cut_buffer_work(Interval& slice) {
    for (; !buffer_work_.empty(); buffer_work_ = buffer_work_.subspan(1)) {
      const Interval work = buffer_work_.front();
      if (work.start + work.length() / 2 >= slice.end) return;
      const Interval inside = clip(work, {slice.start + 1, slice.end});
      if (inside.length() == 0 || inside.length() < most_of(work.length())) continue;
      cuts.append(inside);
      parts.bookkeeping += inside.length();
      slice.start = inside.end;
    }
  }

  // A frame whose return the tracer missed can hold the program itself.
  void enter_control(Interval frame) {
    if (frame.end > controls_until_ && input_.trace.operators.starting_in(thread_, frame).empty())
      controls_until_ = frame.end;
  }

  const Input& input_;
  ThreadId thread_;
  Nanos per_operator_;
  Nanos per_python_call_;
  std::span<const RampCost> ramps_;
  std::span<const Interval> buffer_work_;
  Nanos owed_for_python_ = 0;
  Nanos owed_for_operators_ = 0;
  Nanos controls_until_ = 0;
  bool in_builtin_ = false;
  bool in_call_ = false;
};

}  // namespace

Cuts find_cuts(const Trace& trace, const EventCosts& costs) {
  const std::vector<RampCost> ramps = find_ramps(trace);
  if (!costs.per_operator && !costs.per_python_call && ramps.empty() && trace.overheads.empty()) return {};
  const Cutter::Input input{
      trace, costs, {trace, FrameKind::kBuiltin}, {trace, [&](std::string_view, const NameInfo& name) {
                                                     return costs.per_python_call &&
                                                            name.tags.has(Tag::kProfilerControl);
                                                   }}};
  const Column<ThreadId, IntervalSet> buffers = buffer_work(trace);
  const Boundaries boundaries(trace);
  Cuts all;
  for (const ThreadId thread : trace.threads.ids()) {
    const auto first_ramp =
        std::ranges::lower_bound(ramps, *trace.frames.of_thread[thread].begin(), {}, &RampCost::frame);
    Cutter cutter(input, thread, {first_ramp, ramps.end()}, buffers[thread]);
    boundaries.for_each(thread, [&](const Boundary& next, Interval slice) { cutter.pass(next, slice); });
    all.threads.push_back(std::move(cutter.cuts));
    for (Nanos CostParts::* part :
         {&CostParts::ramp, &CostParts::python_calls, &CostParts::operators, &CostParts::bookkeeping})
      all.parts.*part += cutter.parts.*part;
  }
  return all;
}

}  // namespace hotstep::profiler
