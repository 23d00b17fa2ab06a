#include "report/verdict.h"

namespace hotstep {
namespace {

Nanos idle_in_phase(const Analysis& analysis, Interval window, std::string_view name) {
  Nanos time = 0;
  analysis.phases.split(window, [&](std::size_t phase, Interval piece) {
    if (analysis.phases.list[phase].name == name) time += analysis.gaps.host_idle.overlap(piece);
  });
  return time;
}

// Where the time of a steady step goes.
struct StepParts {
  Nanos wall = 0;
  Nanos host = 0;  // Its own work, apart from waiting.
  Nanos busy = 0;
  Nanos idle = 0;     // The device waits for the host,
  Nanos loading = 0;  // and in this part of that, for data.
  Nanos queued = 0;
  Nanos communication = 0;  // These two have no compute beside them.
  Nanos copies = 0;
};

StepParts measure_steady_step(const Analysis& analysis) {
  IntervalSet collectives;
  for (const DeviceOp& op : analysis.trace.device_ops) {
    if (op.kind == WorkKind::kCommunication) collectives.append(op.interval());
  }
  StepParts sum;
  for (const std::size_t at : analysis.steps.steady) {
    const StepTime& step = analysis.steps.each[at];
    const Interval window{step.done - step.wall, step.done};
    const Nanos busy = analysis.device.busy.overlap(window);
    const Nanos idle = analysis.gaps.host_idle.overlap(window);
    sum.wall += step.wall;
    sum.host += step.load.host - step.load.waiting;
    sum.busy += busy;
    sum.idle += idle - idle_in_phase(analysis, window, kProfilerPhase);
    sum.loading += idle_in_phase(analysis, window, kDataLoadingPhase);
    sum.queued += step.wall - busy - idle;
    sum.copies += busy - analysis.device.compute.overlap(window);
    for (const Interval& whole : collectives.touching(window))
      sum.communication += clip(whole, window).length() - analysis.device.compute.overlap(clip(whole, window));
  }
  sum.copies -= sum.communication;
  for (Nanos* part :
       {&sum.wall, &sum.host, &sum.busy, &sum.idle, &sum.loading, &sum.queued, &sum.communication, &sum.copies})
    *part /= std::ssize(analysis.steps.steady);
  return sum;
}

}  // namespace

std::optional<StepVerdict> judge_steady_step(const Analysis& analysis, Bound whole) {
  if (analysis.loop.steps.empty()) return std::nullopt;
  const StepParts step = measure_steady_step(analysis);
  const std::string length =
      fmt::format("{}{}", analysis.steps.steady.size() > 1 ? "average " : "", format_time(step.wall));
  if (whole == Bound::kHostOnly)
    return StepVerdict{whole, fmt::format("it takes {}{}.", analysis.steps.steady.size() > 1 ? "an " : "", length)};
  if (whole == Bound::kUnknown || !analysis.has_launches() || step.wall == 0)
    return StepVerdict{Bound::kUnknown, "the trace does not show what the device did in it."};
  Bound bound = by_idle_share(percent(step.idle, step.wall));

  // A backlog from before the loop can feed the device through a short recording, but not through a long run.
  const Bound without_backlog = by_idle_share(percent(step.host - step.wall, step.host));
  if (bound == Bound::kDevice && without_backlog != bound) {
    return StepVerdict{
        without_backlog,
        fmt::format("the host needs {} to launch {} of device work. Only a backlog keeps the device busy here, and "
                    "it hides what fixes on the host would save, so record more steps.",
                    format_time(step.host), format_time(step.wall)),
        step.idle};
  }

  const auto part = [&](Nanos time) {
    return fmt::format("{} of its {}", format_percent(percent(time, step.wall)), length);
  };
  const auto dominates = [&](Nanos time) {
    return bound != Bound::kHost && percent(time, step.wall) >= kDominantTransfer;
  };
  std::string summary = fmt::format("the device is busy for {}.", part(step.busy));
  if (dominates(step.communication)) {
    bound = Bound::kCommunication;
    summary = fmt::format("collectives with no compute beside them take {}.", part(step.communication));
  } else if (dominates(step.copies)) {
    bound = Bound::kCopy;
    summary = fmt::format("copies with no compute beside them take {}.", part(step.copies));
  } else if (bound != Bound::kDevice) {
    const bool waits_for_data = at_least_half(step.loading, step.idle);
    bound = waits_for_data ? Bound::kInput : bound;
    summary = fmt::format("the device waits for {} for {}, and works for {}.", waits_for_data ? "data" : "the host",
                          part(step.idle), format_percent(percent(step.busy, step.wall)));
  } else if (dominates(step.queued)) {
    bound = Bound::kMixed;
    summary = fmt::format("the device is idle with work already launched for {}.", part(step.queued));
  }
  return StepVerdict{bound, summary, step.idle};
}

}  // namespace hotstep
