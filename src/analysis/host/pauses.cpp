#include "analysis/host/host_work.h"

#include <bitset>
#include <map>
#include <unordered_map>

#include "base/stats.h"

namespace hotstep {
namespace {

constexpr Nanos kShortestPause = kMillisecond;  // Under any scheduler's time slice.
constexpr std::size_t kFewestPauses = 3;
constexpr std::size_t kPassesForEachPause = 10;  // With fewer, a long pass is not rare.
constexpr std::size_t kPassesOnBusyMachine = 4;  // There, pauses are known to have happened.
constexpr Nanos kTimesTheUsual = 10;
constexpr double kMostAtOnePlacePct = 75;  // Pauses that keep to one place have a cause there.

// A point of the program is known by the 16 frames and operators that lead up to it.
using Point = std::uint64_t;

// From the start of one frame or operator to the start of the next.
struct Pass {
  Interval time;
  StringId after = kNone<StringId>;  // The name of the one that started it.
  Nanos operators_end = 0;           // Of all that have started.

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
  return spacings.size() > 1 && over_half(std::ranges::count(spacings, *median(spacings)), std::ssize(spacings));
}

struct Passes {
  std::size_t count = 0;
  StringId after = kNone<StringId>;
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
    if (known(pass.after)) visit(point, pass);
    pass.after = trace.names[table.name[id]].group;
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

// Long passes, by the name that they follow, whatever called it, and by whether they lie inside an operator.
using Places = std::map<std::pair<StringId, bool>, std::vector<Interval>>;

std::size_t count_in(const Places& places) {
  std::size_t count = 0;
  for (const auto& [place, times] : places) count += times.size();
  return count;
}

// Pauses fall where the time is spent. A place with far more than its share has a cause, such as a cache that misses.
void drop_crowded_places(Places& places, const Column<StringId, Nanos>& ordinary_time) {
  constexpr double kTimesItsShare = 4;
  constexpr double kByChance = 2;
  const Nanos all_time = std::accumulate(ordinary_time.begin(), ordinary_time.end(), Nanos{0});
  const auto total = static_cast<double>(count_in(places));
  std::erase_if(places, [&](const auto& entry) {
    const double expected = total * percent(ordinary_time[entry.first.first], all_time) / 100;
    return static_cast<double>(entry.second.size()) > kTimesItsShare * expected + kByChance;
  });
}

}  // namespace

IntervalSet find_pauses(const Trace& trace, ThreadId thread) {
  std::unordered_map<Point, Passes> points;
  constexpr unsigned kFilterBits = 16;
  std::bitset<std::size_t{1} << kFilterBits> may_be_among_them;
  Column<StringId, Nanos> ordinary_time(trace.names.size());
  for_each_pass(trace, thread, [&](Point point, const Pass& pass) {
    if (pass.time.length() < kShortestPause) ordinary_time[pass.after] += pass.time.length();
    if (!is_long(trace, thread, pass.time)) return;
    points[point].after = pass.after;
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

  const bool was_busy = trace.scheduling && trace.scheduling->was_busy();
  Places places;
  for (const auto& [point, passes] : points) {
    for (const std::vector<LongPass>* some : {&passes.in_operator, &passes.outside}) {
      if (!passes.are_pauses(*some, was_busy ? kPassesOnBusyMachine : kPassesForEachPause)) continue;
      std::ranges::transform(*some, std::back_inserter(places[{passes.after, some == &passes.in_operator}]),
                             &LongPass::time);
    }
  }
  drop_crowded_places(places, ordinary_time);

  // An operator may be long because of its inputs, so those are evidence that pauses happen, but are not pauses.
  std::vector<Interval> pauses;
  std::size_t most_at_one_place = 0;
  for (const auto& [place, times] : places) {
    most_at_one_place = std::max(most_at_one_place, times.size());
    if (!place.second) pauses.insert(pauses.end(), times.begin(), times.end());
  }
  const bool change_places =
      count_in(places) >= kFewestPauses && percent(most_at_one_place, count_in(places)) <= kMostAtOnePlacePct;
  return was_busy || change_places ? IntervalSet(std::move(pauses)) : IntervalSet{};
}

}  // namespace hotstep
