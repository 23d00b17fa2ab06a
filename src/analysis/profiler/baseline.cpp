#include "analysis/profiler/baseline.h"

#include "base/stats.h"
#include "base/threads.h"

namespace hotstep {
namespace {

// How far each estimate was off on runs that were also timed with no profiler, as a share of itself.
constexpr double kErrorOfEventCosts = 0.5;
constexpr double kErrorOfRamp = 0.1;

}  // namespace

Baseline::Baseline(const Analysis& recorded, const BaselineOptions& options)
    : recorded_(recorded), obstacle_(replay::Model::obstacle(recorded)), cost_{.measured = options.measured_wall} {
  profiler::Cuts cuts;
  run_together(recorded.options.threads, {[&] {
                                            cost_.each = profiler::measure_event_costs(recorded.trace);
                                            cuts = profiler::find_cuts(recorded.trace, cost_.each);
                                          },
                                          [&] { recorded_model_.emplace(recorded); }});
  cost_.parts = cuts.parts;
  if (obstacle_) return;
  cost_.unprofiled = wall_without(cuts);
  if (cost_.measured) {
    cost_.estimated = cost_.unprofiled;
    fit_to_measurement(cuts);
  }
  if (cuts.parts.total() == 0) return;

  const profiler::CostParts& parts = cuts.parts;
  const double error = (kErrorOfRamp * static_cast<double>(parts.ramp) +
                        kErrorOfEventCosts * static_cast<double>(parts.python_calls + parts.operators)) /
                       static_cast<double>(parts.total());
  cost_.range = {wall_without(cuts, 1 + error), wall_without(cuts, 1 - error)};
  if (!options.as_recorded) take_out(std::move(cuts));
}

Nanos Baseline::wall_without(const profiler::Cuts& cuts, double share) const {
  if (cuts.parts.total() == 0) return recorded_model_->fidelity().replayed;
  const replay::Scenario scenario = profiler::without(cuts, recorded_model_->graph(), share);
  return replay::Schedule(recorded_.trace, recorded_model_->graph(), scenario).wall();
}

// Scales the cost of an event until the replay meets the measured time. Where the device sets the pace, no scale does,
// and the measurement then says nothing about the host.
void Baseline::fit_to_measurement(profiler::Cuts& cuts) {
  constexpr double kLargestScale = 4;
  constexpr double kCloseEnoughPct = 0.5;
  constexpr int kMostRounds = 8;
  const auto miss_of = [&](Nanos wall) { return percent(std::abs(wall - *cost_.measured), *cost_.measured); };
  const double first_miss = miss_of(*cost_.estimated);
  if (first_miss <= kCloseEnoughPct || cuts.parts.python_calls + cuts.parts.operators == 0) return;

  const profiler::EventCosts estimate = cost_.each;
  const bool is_too_slow = *cost_.estimated > *cost_.measured;
  double low = is_too_slow ? 1 : 0;
  double high = is_too_slow ? kLargestScale : 1;
  for (int round = 0; round < kMostRounds && miss_of(*cost_.unprofiled) > kCloseEnoughPct; ++round) {
    const double scale = (low + high) / 2;
    profiler::Cuts tried = profiler::find_cuts(recorded_.trace, estimate.scaled(scale));
    const Nanos wall = wall_without(tried);
    (wall > *cost_.measured ? low : high) = scale;
    if (miss_of(wall) >= std::min(miss_of(*cost_.unprofiled), first_miss / 2)) continue;
    cuts = std::move(tried);
    cost_.each = estimate.scaled(scale);
    cost_.parts = cuts.parts;
    cost_.unprofiled = wall;
  }
}

void Baseline::take_out(profiler::Cuts cuts) {
  const unsigned threads = recorded_.options.threads;
  const profiler::Retiming& retiming = retiming_.emplace(recorded_, recorded_model_->graph(), std::move(cuts));
  analysis_.emplace(trace_.emplace(retiming.retimed_trace(threads)), recorded_,
                    [&](ThreadId thread, Nanos time) { return retiming.retimed(thread, time); });
  run_together(threads, {[&] { model_.emplace(*analysis_); }, [&] { std::ignore = analysis_->idle_code(); }});
  const Nanos wall = model_->fidelity().replayed;
  cost_.unprofiled = wall;
  cost_.range = {std::min(wall, cost_.range->start), std::max(wall, cost_.range->end)};
  cost_.taken_out = true;
}

HostSpan Baseline::on_recorded_clock(HostSpan span) const {
  if (!retiming_) return span;
  return {{retiming_->recorded(span.thread, span.start), retiming_->recorded(span.thread, span.end)}, span.thread, span.name};
}

}  // namespace hotstep
