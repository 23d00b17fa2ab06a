#include "analysis/loop/optimizer_steps.h"

#include "base/stats.h"

namespace hotstep {
namespace {

constexpr std::size_t kMostTurns = 4;       // Of optimizers in one iteration, each after a backward pass of its own.
constexpr std::size_t kPassOverUpkeep = 5;  // A pass runs this many times the work that lies between two optimizers.

// Optimizers that step on the same gradients make one update.
HostSpans join_updates(const Trace& trace, const Landmarks& marks, const HostSpans& steps) {
  std::vector<std::size_t> works{0};
  for (std::size_t at = 1; at < steps.size(); ++at)
    works.push_back(work_in(trace, steps[at].thread, {steps[at - 1].end, steps[at].start}));
  const std::size_t most_work = quantile(works, 0.9).value_or(0);
  HostSpans updates;
  for (std::size_t at = 0; at < steps.size(); ++at) {
    // A closure runs the backward pass inside the step.
    const bool follows_pass =
        at == 0 || (marks.backward.empty() ? kPassOverUpkeep * works[at] > most_work
                                           : !starting_in(marks.backward, {steps[at - 1].end, steps[at].end}).empty());
    if (follows_pass) updates.push_back(steps[at]);
    updates.back().end = steps[at].end;
  }
  return updates;
}

// A GAN's optimizers take turns. Two of one class differ in how many operators they run.
std::size_t updates_per_iteration(const Trace& trace, const HostSpans& updates) {
  const auto identity = [&](const HostSpan& one) { return std::pair(one.name, work_in(trace, one.thread, one)); };
  for (std::size_t turns = 1; turns <= kMostTurns && 2 * turns <= updates.size(); ++turns) {
    // The first iteration also makes the optimizers' state, so only its names count.
    bool repeats = true;
    for (std::size_t at = 0; at + turns < updates.size(); ++at) {
      const HostSpan& next = updates[at + turns];
      repeats = repeats && (at < turns ? updates[at].name == next.name : identity(updates[at]) == identity(next));
    }
    const bool names_differ = updates[0].name != updates[turns - 1].name;
    if (repeats && (turns == 1 || names_differ || 3 * turns <= updates.size())) return turns;
  }
  return 1;
}

// Nothing marks where setting up ends, so the first step is taken to run as many operators before its update as the
// next.
Nanos start_of_first_step(const Trace& trace, const HostSpan& update, Interval next_lead) {
  const IdRange<SpanId> before = trace.operators.starting_in(update.thread, {0, update.start});
  const IdRange<SpanId> next = trace.operators.starting_in(update.thread, next_lead);
  if (before.empty() || next.empty()) return std::max<Nanos>(0, update.start - next_lead.length());
  const auto first_op = id_at<SpanId>(before.last - std::min(before.size(), next.size()));
  const Nanos idle_lead = trace.operators.start[*next.begin()] - next_lead.start;
  return std::max<Nanos>(0, trace.operators.start[first_op] - idle_lead);
}

}  // namespace

Loop find_training_loop(const Trace& trace, const Landmarks& marks, ThreadId thread) {
  HostSpans steps = find_spans(trace.annotations, {trace, Tag::kOptimizerStep});
  std::erase_if(steps, [&](const HostSpan& step) { return step.thread != thread; });
  const HostSpans updates = join_updates(trace, marks, steps);
  const std::size_t turns = updates_per_iteration(trace, updates);
  if (updates.size() < 2 * turns) return {};
  const auto last_step = std::ranges::find(steps, updates[turns - 1].end, &HostSpan::end);
  Loop loop{StepSource::kOptimizer, last_step->name, thread};
  Nanos start = start_of_first_step(trace, updates.front(), {updates[turns - 1].end, updates[turns].start});
  for (std::size_t last = turns - 1; last < updates.size(); last += turns) {
    loop.steps.push_back({{start, updates[last].end}});
    start = updates[last].end;
  }
  return loop;
}

}  // namespace hotstep
