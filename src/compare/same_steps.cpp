#include "compare/metrics.h"

namespace hotstep {
namespace {

// A step of another kind is off by a factor of two or more, so a smaller difference is a change to the same step.
constexpr double kLessThanAnotherKind = 1.75;
// Steps are joined only on close agreement. Graphs keep the kernels, and compiling keeps most of the device time.
constexpr double kMostDifferentCount = 1.1;
constexpr double kMostDifferentTime = 1.3;

bool agree(std::optional<double> one, std::optional<double> other, double factor) {
  return one > 0 && other > 0 && std::max(*one, *other) <= factor * std::min(*one, *other);
}

bool is_compiled(const Metrics& run) { return std::ranges::any_of(run.each_step, &StepFigures::is_compiled); }

bool hold_same_work(const Metrics& one, const Metrics& other, double count_factor) {
  const auto device_time = [](const Metrics& run) {
    std::vector<Nanos> times;
    for (const StepFigures& step : run.each_step) times.push_back(step.device.value_or(0));
    return median(std::move(times));
  };
  const auto operators = [](const Metrics& run) { return run.operators / static_cast<double>(run.steps); };
  // Fusion changes the number of kernels by any factor, so then only nearly equal counts are evidence.
  const bool is_fused = is_compiled(one) != is_compiled(other);
  return agree(one.of("kernels_per_step"), other.of("kernels_per_step"),
               is_fused ? kMostDifferentCount : count_factor) ||
         (is_fused && agree(device_time(one), device_time(other), kMostDifferentTime)) ||
         agree(operators(one), operators(other), kMostDifferentCount);
}

// As many steps on both sides is evidence enough, unless their kernels say otherwise.
bool are_same_steps(const Metrics& one, const Metrics& other) {
  if (one.each_step.empty() || other.each_step.empty()) return one.steps == other.steps;
  const bool counts_tell =
      one.of("kernels_per_step") > 0 && other.of("kernels_per_step") > 0 && is_compiled(one) == is_compiled(other);
  return (one.steps == other.steps && !counts_tell) || hold_same_work(one, other, kLessThanAnotherKind);
}

Metrics joined_in_groups(Metrics run, std::size_t size) {
  std::vector<StepFigures> groups(run.each_step.size() / size);
  for (std::size_t at = 0; at < groups.size() * size; ++at) {
    StepFigures& group = groups[at / size];
    const StepFigures& step = run.each_step[at];
    group.wall = std::min(kForever, group.wall + step.wall);
    group.is_compiled |= step.is_compiled;
    if (step.kernels) group.kernels = group.kernels.value_or(0) + *step.kernels;
    if (step.device) group.device = std::min(kForever, group.device.value_or(0) + *step.device);
  }
  const bool skips_first = groups.size() > 1 && !agree(groups.front().wall, groups.back().wall, kMostDifferentCount);
  run.take_steps(std::move(groups), skips_first);
  return run;
}

bool is_guessed(const Metrics& run) { return run.steps_found_by == StepSource::kPattern; }

// A ProfilerStep may hold a whole sampler, whose steps the other run shows.
bool may_differ_in_kind(const Metrics& one, const Metrics& other) {
  const auto by_profiler = [](const Metrics& run) { return run.steps_found_by == StepSource::kProfilerSteps; };
  const bool both_have_steps = !one.each_step.empty() && !other.each_step.empty();
  return is_guessed(one) || is_guessed(other) || (both_have_steps && by_profiler(one) != by_profiler(other));
}

}  // namespace

std::string keep_same_steps(Metrics& before, Metrics& after) {
  const bool both_are_traces = before.of("wall_us") && after.of("wall_us");
  if (!both_are_traces || !may_differ_in_kind(before, after) || are_same_steps(before, after)) return "";
  Metrics& fine = before.steps > after.steps ? before : after;
  const Metrics& coarse = before.steps > after.steps ? after : before;
  if (!coarse.each_step.empty()) {
    const std::size_t size = (fine.steps + coarse.steps / 2) / coarse.steps;
    const Metrics joined = joined_in_groups(fine, size);
    const bool counts_fit =
        joined.steps > 0 && std::max(joined.steps, coarse.steps) - std::min(joined.steps, coarse.steps) <= 1;
    if (is_guessed(fine) && size > 1 && counts_fit && hold_same_work(joined, coarse, kMostDifferentCount)) {
      fine = joined;
      fine.steps = coarse.steps;  // A guess can miss a part of the first or last step.
      return fmt::format("{} of the {} run's guessed steps hold the work of one step of the other, and count as one",
                         size, &fine == &before ? "first" : "second");
    }
  }
  const std::string found =
      fmt::format("the first run has {} and the second {}", counted(before.steps, "step"), format_count(after.steps));
  for (Metrics* run : {&before, &after}) {
    run->take_steps({}, false);
    run->values.erase("syncs_in_loop");
  }
  return fmt::format(
      "the time per step is unknown: {}, and they do not hold the same work. The whole runs are "
      "compared; --step-marker TEXT names a step in both",
      found);
}

}  // namespace hotstep
