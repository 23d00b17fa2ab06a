#include "analysis/loop/steps.h"

#include <set>

#include "analysis/loop/generation.h"
#include "analysis/loop/optimizer_steps.h"
#include "analysis/loop/pattern.h"
#include "base/stats.h"

namespace hotstep {
namespace {

constexpr std::size_t kDenoiserOverScheduler = 10;  // A denoiser runs at least this many times a scheduler's operators.
// The end of a call runs this many times the work between two steps, and a few more.
constexpr std::size_t kEndOverGap = 4;
constexpr std::size_t kMostWorkOfStopping = 2;  // The profiler's own closing calls.

HostSpans on_busiest_thread(HostSpans spans) {
  std::map<ThreadId, std::size_t> counts;
  for (const HostSpan& span : spans) ++counts[span.thread];
  const auto busiest = std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; });
  std::erase_if(spans, [&](const HostSpan& span) { return span.thread != busiest->first; });
  return spans;
}

// Each step's core: from its first denoiser call to the end of its last scheduler step.
std::vector<Iteration> denoising_cores(const Trace& trace, const Landmarks& marks, const HostSpans& schedulers) {
  const ThreadId thread = schedulers.front().thread;
  const auto before = [&](std::size_t at) -> Interval {
    const Interval since{at == 0 ? 0 : schedulers[at - 1].end, schedulers[at].start};
    // Training that comes before a sampler's step is no part of it, unless that step optimises too.
    const std::span<const HostSpan> updates = starting_in(marks.optimizer, since);
    const Interval rest{updates.empty() ? since.start : std::min(updates.back().end, since.end), since.end};
    return starting_in(marks.denoiser, rest).empty() ? since : rest;
  };
  // Where no denoiser is known, a stretch with a small part of the usual work is taken not to have called one.
  std::vector<std::size_t> works;
  for (std::size_t at = 0; at < schedulers.size(); ++at) works.push_back(work_in(trace, thread, before(at)));
  const std::size_t usual_work =
      quantile(std::vector(works.begin() + (works.size() > 2 ? 1 : 0), works.end()), 0.75).value_or(0);

  std::vector<Iteration> cores;
  for (std::size_t at = 0; at < schedulers.size(); ++at) {
    const std::span<const HostSpan> denoisers = starting_in(marks.denoiser, before(at));
    const bool little_work = kDenoiserOverScheduler * works[at] < usual_work;
    const bool denoised = marks.denoiser.empty() ? !little_work : !denoisers.empty();
    if (!cores.empty() && !denoised && !marks.new_call_in(before(at))) {
      cores.back().end = schedulers[at].end;
    } else {
      cores.push_back({{denoisers.empty() ? schedulers[at].start : denoisers.front().start, schedulers[at].end}});
    }
  }
  return cores;
}

// A loop ends where a pipeline call does, or where the frame that held the steps so far returns.
void number_loops(const Trace& trace, const Landmarks& marks, ThreadId thread, std::vector<Iteration>& cores) {
  std::vector<int> depths{0};
  for (std::size_t at = 1; at < cores.size(); ++at) {
    depths.push_back(trace.frames.depth(trace.frames.enclosing(thread, {cores[at - 1].start, cores[at].end})));
  }
  depths.push_back(0);
  // Without labels or frames, the end of a call shows as far more work between two steps than usual, as after the last
  // one.
  std::vector<std::size_t> works;
  for (std::size_t at = 1; at < cores.size(); ++at)
    works.push_back(work_in(trace, thread, {cores[at - 1].end, cores[at].start}));
  const std::size_t usual_work = quantile(works, 0.4).value_or(0);
  const std::size_t closing_work = work_in(trace, thread, {cores.back().end, kForever});
  const bool is_unmarked = trace.frames.empty() && marks.pipeline_calls.empty() && !marks.denoiser.empty();
  for (std::size_t at = 1; at < cores.size(); ++at) {
    const bool returned = depths[at] < std::max(depths[at - 1], depths[at + 1]);
    const bool new_call = marks.new_call_in({cores[at - 1].end, cores[at].start});
    const bool closes =
        is_unmarked && works[at - 1] > kEndOverGap * (usual_work + 1) && at_least_half(closing_work, works[at - 1]);
    cores[at].loop = cores[at - 1].loop + static_cast<std::size_t>(returned || new_call || closes);
  }
}

// Between two cores lie the tail of one step and the head of the next. The head is what also precedes the first core,
// and the last step's tail is what also follows the core before it.
class StepWidener {
 public:
  StepWidener(const Trace& trace, ThreadId thread) : trace_(trace), thread_(thread) {}

  void widen(std::span<Iteration> steps, Interval room) const {
    if (steps.size() < 2) return;
    const HostSpans before = sequence_in(trace_, thread_, {room.start, steps.front().start});
    HostSpans head = before;
    HostSpans between;
    std::set<StringId> in_loop;
    for (std::size_t at = 1; at < steps.size(); ++at) {
      between = sequence_in(trace_, thread_, {steps[at - 1].end, steps[at].start});
      for (const HostSpan& span : between) {
        if (is_telling(span)) in_loop.insert(span.name);
      }
      const std::size_t shared = common_length(head.rbegin(), head.rend(), between.rbegin(), between.rend());
      if (at == 1) {
        head.erase(head.begin(), head.end() - static_cast<std::ptrdiff_t>(shared));
        if (!head.empty()) steps.front().start = std::clamp(head.front().start, room.start, steps.front().start);
      }
      if (shared > 0)
        steps[at].start = std::clamp(between[between.size() - shared].start, steps[at - 1].end, steps[at].start);
      steps[at - 1].end = steps[at].start;
      between.resize(between.size() - shared);
    }
    const HostSpans after = sequence_in(trace_, thread_, {steps.back().end, room.end});
    const std::size_t shared = common_length(after.begin(), after.end(), between.begin(), between.end());
    if (shared > 0) steps.back().end = std::min(after[shared - 1].end, room.end);

    // Code that runs in some steps only breaks the match, but the user's own names still show what is in the loop.
    for (auto span = before.rbegin() + std::ssize(head); span != before.rend() && in_loop.contains(span->name);
         ++span) {
      steps.front().start = std::clamp(span->start, room.start, steps.front().start);
    }
    constexpr std::size_t kMostStrangers = 2;
    std::size_t strangers = 0;
    for (const HostSpan& span : std::span(after).subspan(shared)) {
      if (in_loop.erase(span.name) > 0) {
        steps.back().end = std::min(span.end, room.end);
      } else if (work_in(trace_, thread_, span) > 0 || ++strangers > kMostStrangers) {
        break;
      }
    }
  }

 private:
  [[nodiscard]] bool is_telling(const HostSpan& span) const {
    return trace_.names[span.name].editable || trace_.annotations.enclosing(thread_, span) !=
                                                   trace_.annotations.enclosing(thread_, {span.start - 1, span.end});
  }

  template <class A, class B>
  [[nodiscard]] std::size_t common_length(const A& first, const A& last, const B& other, const B& other_last) const {
    const auto same = [&](const HostSpan& a, const HostSpan& b) {
      return trace_.group(a.name) == trace_.group(b.name);
    };
    return static_cast<std::size_t>(std::mismatch(first, last, other, other_last, same).first - first);
  }

  const Trace& trace_;
  ThreadId thread_;
};

Loop loop_around(const Trace& trace, const Landmarks& marks, StepSource source, const HostSpan& first_marker,
                 std::vector<Iteration> steps) {
  number_loops(trace, marks, first_marker.thread, steps);
  const StepWidener widener(trace, first_marker.thread);
  for (std::size_t first = 0, last = 0; first < steps.size(); first = last) {
    while (last < steps.size() && steps[last].loop == steps[first].loop) ++last;
    const Interval room{first == 0 ? 0 : steps[first - 1].end, last == steps.size() ? trace.wall : steps[last].start};
    widener.widen(std::span(steps).subspan(first, last - first), room);
  }
  return {source, first_marker.name, first_marker.thread, std::move(steps)};
}

template <class Intervals>
std::vector<Iteration> as_steps(const Intervals& intervals) {
  std::vector<Iteration> steps;
  steps.reserve(intervals.size());
  for (const Interval& interval : intervals) steps.push_back({interval});
  return steps;
}

// The last prof.step() opens a step that only the profiler's stop fills.
HostSpans real_profiler_steps(const Trace& trace, const Landmarks& marks) {
  HostSpans steps = on_busiest_thread(marks.profiler_steps);
  if (steps.size() < 2) return steps;
  const auto work = [&](const HostSpan& step) { return work_in(trace, step.thread, step); };
  const HostSpan& previous = steps[steps.size() - 2];
  if (work(steps.back()) <= kMostWorkOfStopping && work(previous) > 2 * work(steps.back())) steps.pop_back();
  return steps;
}

// In a training run, scheduler steps belong to validation, so they are not the loop.
bool is_training(const HostSpans& profiler_steps, const Landmarks& marks) {
  const auto only_trains = [&](const HostSpan& step) {
    return !starting_in(marks.optimizer, step).empty() && starting_in(marks.scheduler, step).empty();
  };
  return over_half(std::ranges::count_if(profiler_steps, only_trains), std::ssize(profiler_steps));
}

Loop find_token_loop(const Trace& trace) {
  Generation generation = find_generation(trace);
  const HostSpans calls = on_busiest_thread(std::move(generation.model_calls));
  if (calls.size() < 2) return {};
  return loop_around(trace, {.pipeline_calls = std::move(generation.calls)}, StepSource::kGenerate, calls.front(),
                     as_steps(calls));
}

}  // namespace

std::optional<std::size_t> Loop::step_at(Nanos time) const {
  const auto found = std::ranges::upper_bound(steps, time, {}, &Iteration::end);
  if (found == steps.end() || !found->holds(time)) return std::nullopt;
  return static_cast<std::size_t>(found - steps.begin());
}

HostSpans Loop::spans() const {
  HostSpans all;
  for (const Iteration& step : steps) all.push_back({step, thread});
  return all;
}

Loop find_loop(const Trace& trace, const Locator& locator, const Submissions& submissions, const Landmarks& marks,
               const std::string& marker) {
  if (!marker.empty()) {
    const HostSpans found = on_busiest_thread(find_spans(trace, NameSet::containing(trace, marker)));
    if (found.empty()) refuse_unmatched(trace, "--step-marker", marker);
    return loop_around(trace, marks, StepSource::kMarker, found.front(), as_steps(found));
  }
  const HostSpans profiler_steps = real_profiler_steps(trace, marks);
  if (!marks.scheduler.empty() && !is_training(profiler_steps, marks)) {
    const HostSpans schedulers = on_busiest_thread(marks.scheduler);
    const StepSource source = marks.scheduler_is_annotated ? StepSource::kSchedulerLabel : StepSource::kSchedulerFrames;
    return loop_around(trace, marks, source, schedulers.front(), denoising_cores(trace, marks, schedulers));
  }

  if (profiler_steps.empty()) {
    if (Loop training = find_training_loop(trace, marks, locator.main_thread()); !training.steps.empty())
      return training;
  }
  if (profiler_steps.empty() || (profiler_steps.size() == 1 && marks.backward.empty())) {
    if (Loop tokens = find_token_loop(trace); !tokens.steps.empty()) return tokens;
  }

  // Without frames, a sampler inside one ProfilerStep shows only by the size of what repeats: no layer is that large.
  constexpr std::size_t kLargerThanALayer = 800;
  const bool may_hold_sampler =
      profiler_steps.size() == 1 && marks.backward.empty() && (marks.denoiser.size() > 1 || trace.frames.empty());
  if (profiler_steps.empty() || may_hold_sampler) {
    const Pattern pattern = find_pattern(trace, submissions, locator.main_thread());
    const bool is_steps = profiler_steps.empty() || marks.denoiser.size() > 1 || pattern.work >= kLargerThanALayer;
    if (!pattern.iterations.empty() && is_steps) {
      return {StepSource::kPattern, pattern.anchor, locator.main_thread(), as_steps(pattern.iterations)};
    }
  }
  if (profiler_steps.empty()) return {};
  const HostSpan& first = profiler_steps.front();
  return {StepSource::kProfilerSteps, trace.group(first.name), first.thread, as_steps(profiler_steps)};
}

}  // namespace hotstep
