#include "analysis/pauses.h"

#include <bitset>
#include <unordered_map>

#include "base/stats.h"

namespace hotstep {
namespace {

constexpr Nanos kShortestPause = kMillisecond;  // Under any scheduler's time slice.
constexpr std::size_t kFewestPauses = 3;
constexpr std::size_t kPassesForEachPause = 10;  // With fewer it is not rare,
constexpr std::size_t kPassesOnBusyMachine = 4;  // unless pauses are known to have happened.
constexpr Nanos kTimesTheUsual = 10;

// A point of the program is known by the 16 frames and operators that lead up to it.
using Point = std::uint64_t;

// From the start of one frame or operator to the start of the next.
struct Pass {
  Interval time;
  Nanos operators_end = 0;  // Of all that have started.

  [[nodiscard]] Interval outside_operators() const { return clip(time, {std::min(operators_end, time.end), kForever}); }
};

struct LongPass {
  std::size_t number;
  Interval time;
};

// As with `if step % 100 == 0`, which is the program's own doing.
bool are_periodic(const std::vector<LongPass>& passes) {
  std::vector<std::size_t> spacings;
  for (std::size_t at = 1; at < passes.size(); ++at) spacings.push_back(passes[at].number - passes[at - 1].number);
  return spacings.size() > 1 && 2 * std::ranges::count(spacings, *median(spacings)) > std::ssize(spacings);
}

struct Passes {
  std::size_t count = 0;
  Nanos short_time = 0;
  std::vector<LongPass> in_operator;
  std::vector<LongPass> outside;

  [[nodiscard]] bool are_pauses(const std::vector<LongPass>& some, std::size_t passes_for_each) const {
    const std::size_t long_ones = in_operator.size() + outside.size();
    if (some.empty() || count < passes_for_each * long_ones || are_periodic(some)) return false;
    const Nanos usual = short_time / static_cast<Nanos>(count - long_ones);
    return std::ranges::any_of(some, [&](const LongPass& one) { return one.time.length() >= kTimesTheUsual * usual; });
  }
};

// Calls visit(point, pass). The frames of a joined trace did not happen in this recording.
template <class Visit>
void for_each_pass(const Trace& trace, ThreadId thread, const Visit& visit) {
  constexpr std::uint64_t kSpreadsBits = 0x9E3779B97F4A7C15;
  Point point = 0;
  Pass pass;
  const auto reach = [&](const SpanTable& table, SpanId id) {
    point = (point << 4U) ^ (row(trace.names[table.name[id]].group) * kSpreadsBits);
    pass.time = {pass.time.end, table.start[id]};
    visit(point, pass);
  };
  IdRange<SpanId> frames = trace.joined ? IdRange<SpanId>{} : trace.frames.of_thread[thread];
  const auto reach_frames_before = [&](Nanos time) {
    for (; !frames.empty() && trace.frames.start[*frames.begin()] < time; ++frames.first)
      reach(trace.frames, *frames.begin());
  };
  for (const SpanId op : trace.operators.of_thread[thread]) {
    reach_frames_before(trace.operators.start[op]);
    reach(trace.operators, op);
    pass.operators_end = std::max(pass.operators_end, trace.operators.end[op]);
  }
  reach_frames_before(kForever);
}

// A wait for the device is long for a reason.
bool is_long(const Trace& trace, ThreadId thread, Interval time) {
  if (time.length() < kShortestPause) return false;
  Nanos length = time.length();
  for (const CallId id : trace.calls_starting_in(time))
    length -= trace.calls[id].thread == thread ? trace.calls[id].duration() : 0;
  return length >= kShortestPause;
}

}  // namespace

IntervalSet find_pauses(const Trace& trace, ThreadId thread) {
  std::unordered_map<Point, Passes> points;
  constexpr unsigned kFilterBits = 16;
  std::bitset<std::size_t{1} << kFilterBits> may_be_among_them;
  for_each_pass(trace, thread, [&](Point point, const Pass& pass) {
    if (!is_long(trace, thread, pass.time)) return;
    points.try_emplace(point);
    may_be_among_them.set(point >> (64 - kFilterBits));
  });
  if (points.empty()) return {};

  for_each_pass(trace, thread, [&](Point point, const Pass& pass) {
    const auto found = may_be_among_them[point >> (64 - kFilterBits)] ? points.find(point) : points.end();
    if (found == points.end()) return;
    Passes& passes = found->second;
    if (passes.count++ == 0) return;  // A first pass is slow for reasons of its own.
    if (!is_long(trace, thread, pass.time)) {
      passes.short_time += pass.time.length();
    } else if (is_long(trace, thread, pass.outside_operators())) {
      passes.outside.push_back({passes.count, pass.outside_operators()});
    } else {
      passes.in_operator.push_back({passes.count, pass.time});
    }
  });

  // An operator may be long because of its inputs, so those are evidence that pauses happen, but are not pauses.
  const bool was_busy = trace.scheduling && trace.scheduling->was_busy();
  std::vector<Interval> pauses;
  std::size_t total = 0;
  std::size_t most_at_one_point = 0;
  for (const auto& [point, passes] : points) {
    for (const std::vector<LongPass>* some : {&passes.in_operator, &passes.outside}) {
      if (!passes.are_pauses(*some, was_busy ? kPassesOnBusyMachine : kPassesForEachPause)) continue;
      total += some->size();
      most_at_one_point = std::max(most_at_one_point, some->size());
      if (some == &passes.outside) std::ranges::transform(*some, std::back_inserter(pauses), &LongPass::time);
    }
  }
  const bool change_places = total >= kFewestPauses && 4 * most_at_one_point <= 3 * total;
  return was_busy || change_places ? IntervalSet(std::move(pauses)) : IntervalSet{};
}

}  // namespace hotstep
