#include "replay/bursts.h"

namespace hotstep::replay {
namespace {

struct Activity : Interval {
  bool launches = false;
};

Column<ThreadId, std::vector<Activity>> activities_of_other_threads(const Trace& trace, ThreadId main) {
  Column<ThreadId, std::vector<Activity>> all(trace.threads.size());
  for (const Call& call : trace.calls) {
    if (call.thread != main) all[call.thread].push_back({call.interval(), call.launches()});
  }
  for (const ThreadId thread : trace.threads.ids()) {
    if (thread == main) continue;
    for (const SpanId id : trace.operators.of_thread[thread]) {
      if (!known(trace.operators.parent[id])) all[thread].push_back({trace.operators.interval(id)});
    }
    std::ranges::stable_sort(all[thread], {}, &Activity::start);
  }
  return all;
}

class BurstFinder {
 public:
  explicit BurstFinder(const Analysis& analysis)
      : trace_(analysis.trace), locator_(analysis.locator), main_(analysis.locator.main_thread()) {
    for (const Call& call : trace_.calls) {
      if (call.thread == main_) main_calls_.push_back(call.start);
    }
  }

  void add_thread(ThreadId thread, const std::vector<Activity>& activities, std::vector<Burst>& bursts) const {
    const bool launches_any = std::ranges::any_of(activities, &Activity::launches);
    for (auto next = activities.begin(); next != activities.end();) {
      Burst burst{*next, thread};
      std::size_t launches = 0;
      for (; next != activities.end() && !was_asleep(thread, {burst.end, next->start}); ++next) {
        burst.end = std::max(burst.end, next->end);
        launches += static_cast<std::size_t>(next->launches);
      }
      burst.joined = main_waits_for(burst, launches);
      if (burst.joined || launches_any) bursts.push_back(burst);
    }
  }

 private:
  [[nodiscard]] bool main_is_active(Interval window) const {
    const auto call = std::ranges::lower_bound(main_calls_, window.start);
    return (call != main_calls_.end() && *call < window.end) || !trace_.operators.starting_in(main_, window).empty();
  }

  // Absent where the thread has no frame to tell by.
  [[nodiscard]] std::optional<bool> is_blocked(ThreadId thread, Interval window) const {
    const SpanId frame = trace_.frames.innermost_at(thread, window.start + window.length() / 2);
    if (!known(frame)) return std::nullopt;
    return trace_.is(trace_.frames.name[frame], Tag::kWaitsForThread);
  }

  [[nodiscard]] bool was_asleep(ThreadId thread, Interval pause) const {
    if (pause.length() <= 0 || !main_is_active(pause)) return false;
    return locator_.is_autograd(thread) ||
           (pause.length() >= kMillisecond && is_blocked(thread, pause).value_or(true)) ||
           (trace_.operators.empty() && trace_.frames.empty());
  }

  [[nodiscard]] bool main_waits_for(const Burst& burst, std::size_t launches) const {
    constexpr std::size_t kTooManyForChance = 16;
    if (main_is_active(burst)) return false;
    if (locator_.is_autograd(burst.thread)) return true;
    return is_blocked(main_, burst).value_or(launches >= kTooManyForChance);
  }

  const Trace& trace_;
  const Locator& locator_;
  ThreadId main_;
  std::vector<Nanos> main_calls_;
};

}  // namespace

std::vector<Burst> find_bursts(const Analysis& analysis) {
  const auto activities = activities_of_other_threads(analysis.trace, analysis.locator.main_thread());
  const BurstFinder finder(analysis);
  std::vector<Burst> bursts;
  for (const ThreadId thread : activities.ids()) finder.add_thread(thread, activities[thread], bursts);
  return bursts;
}

Nanos last_activity(const Analysis& analysis) {
  constexpr Nanos kStopping = 20 * kMicrosecond;
  const Trace& trace = analysis.trace;
  const ThreadId main = analysis.locator.main_thread();
  Nanos last = 0;
  for (const Call& call : trace.calls) {
    if (call.thread == main) last = std::max(last, call.end);
  }
  for (const SpanTable* table : trace.span_tables()) {
    const IdRange<SpanId> own = table->of_thread[main];
    if (own.empty()) continue;
    // Whatever ends last is the last span to start, or holds it.
    for (auto id = id_at<SpanId>(own.last - 1); known(id); id = table->parent[id]) {
      const bool stayed_open = table != &trace.operators && table->end[id] >= trace.wall - kStopping;
      last = std::max(last, stayed_open ? table->start[id] : table->end[id]);
    }
  }
  return last;
}

}  // namespace hotstep::replay
