#include <fmt/format.h>

#include "base/stats.h"
#include "base/units.h"
#include "rules/verdict.h"

namespace hotstep {
namespace {

// The one of median length among those that follow another step of their loop. The first of a loop waits for set-up.
const StepTime& steady_step(const Analysis& analysis) {
  const std::vector<Iteration>& steps = analysis.loop.steps;
  std::vector<std::pair<Nanos, std::size_t>> later;
  for (std::size_t at = 1; at < steps.size(); ++at) {
    if (steps[at].loop == steps[at - 1].loop) later.emplace_back(analysis.steps.each[at].wall, at);
  }
  // Of two in the middle it takes the shorter, since whatever disturbs a step makes it longer.
  return later.empty() ? analysis.steps.each.back() : analysis.steps.each[quantile(later, 0.499)->second];
}

Nanos idle_in_phase(const Analysis& analysis, Interval window, std::string_view name) {
  Nanos time = 0;
  analysis.phases.split(window, [&](std::size_t phase, Interval piece) {
    if (analysis.phases.list[phase].name == name) time += analysis.gaps.host_idle.overlap(piece);
  });
  return time;
}

Nanos exposed_communication(const Analysis& analysis, Interval window) {
  IntervalSet collectives;
  for (const DeviceOp& op : analysis.trace.device_ops) {
    if (op.kind == WorkKind::kCommunication) collectives.append(clip(op.interval(), window));
  }
  return collectives.length() - analysis.device.compute.overlap(collectives);
}

}  // namespace

std::optional<StepVerdict> judge_steady_step(const Analysis& analysis, Bound whole) {
  if (analysis.loop.steps.empty()) return std::nullopt;
  const StepTime& step = steady_step(analysis);
  if (whole == Bound::kHostOnly) return StepVerdict{whole, fmt::format("it takes {}.", format_time(step.wall))};
  if (whole == Bound::kUnknown || !analysis.has_launches() || step.wall == 0)
    return StepVerdict{Bound::kUnknown, "the trace does not show what the device did in it."};

  const Interval window{step.done - step.wall, step.done};
  const auto part = [&](Nanos time) {
    return fmt::format("{} of its {}", format_percent(percent(time, step.wall)), format_time(step.wall));
  };
  const Nanos idle = analysis.gaps.host_idle.overlap(window) - idle_in_phase(analysis, window, kProfilerPhase);
  Bound bound = by_idle_share(percent(idle, step.wall));

  // A backlog from before the loop can feed the device through a short recording, but not through a long run.
  const Nanos host = step.load.host - step.load.waiting;
  if (const Bound later = by_idle_share(percent(host - step.wall, host)); bound == Bound::kDevice && later != bound) {
    return StepVerdict{
        later,
        fmt::format("the host needs {} to launch {} of device work. Only a backlog keeps the device busy here.",
                    format_time(host), format_time(step.wall)),
        host - step.wall};
  }

  const Nanos busy = analysis.device.busy.overlap(window);
  const Nanos communication = exposed_communication(analysis, window);
  const Nanos copies = busy - analysis.device.compute.overlap(window) - communication;
  const auto dominates = [&](Nanos time) {
    return bound != Bound::kHost && percent(time, step.wall) >= kDominantTransfer;
  };
  std::string summary = fmt::format("the device is busy for {}.", part(busy));
  if (dominates(communication)) {
    bound = Bound::kCommunication;
    summary = fmt::format("collectives with no compute beside them take {}.", part(communication));
  } else if (dominates(copies)) {
    bound = Bound::kCopy;
    summary = fmt::format("copies with no compute beside them take {}.", part(copies));
  } else if (bound != Bound::kDevice) {
    const bool waits_for_data = 2 * idle_in_phase(analysis, window, kDataLoadingPhase) >= idle;
    bound = waits_for_data ? Bound::kInput : bound;
    summary = fmt::format("the device waits for {} for {}, and works for {}.", waits_for_data ? "data" : "the host",
                          part(idle), format_percent(percent(busy, step.wall)));
  } else if (const Nanos queued = step.wall - busy - analysis.gaps.host_idle.overlap(window); dominates(queued)) {
    bound = Bound::kMixed;
    summary = fmt::format("the device is idle with work already launched for {}.", part(queued));
  }
  return StepVerdict{bound, summary, idle};
}

}  // namespace hotstep
