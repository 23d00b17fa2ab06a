// The figures that diff compares and check limits.
#pragma once

#include "report/summary.h"

namespace hotstep {

enum class MetricUnit : std::uint8_t { kMicros, kSeconds, kPercent, kBytes, kCount };

struct Metric {
  std::string_view name;
  std::string_view alias;
  std::string_view title;
  MetricUnit unit;
  std::string_view needs;
  bool grows_with_steps = false;
};

struct Metrics {
  std::map<std::string_view, double> values;               // Of the worst rank. What the input cannot show is absent.
  std::map<std::string_view, std::vector<Nanos>> samples;  // The steps or calls behind a time.
  std::size_t steps = 0;
  std::vector<StepFigures> each_step;  // Of the slowest rank.
  StepSource steps_found_by = StepSource::kNone;
  double operators = 0;       // Calls of any, in a trace with no device work.
  double one_off_syncs = 0;   // Those in the loop that do not recur in it.
  bool lost_kernels = false;  // Enough of them to matter.

  [[nodiscard]] std::optional<double> of(std::string_view name) const;
  // Sets the figures for a step from these.
  void take_steps(std::vector<StepFigures> all, bool first_differs);
};

[[nodiscard]] std::span<const Metric> all_metrics();
// Throws an Error that lists them.
[[nodiscard]] const Metric& metric_named(std::string_view name);
[[nodiscard]] Metrics metrics_in(const Summary& report);
// A guessed step may be a layer in one run and a whole call of the model in another. This leaves each with steps that
// hold the same work as the other's: its own, several of its own joined, or none. Returns what it changed, as a clause.
[[nodiscard]] std::string keep_same_steps(Metrics& before, Metrics& after);

[[nodiscard]] std::string_view name_of(MetricUnit unit);
// With one decimal, and no sign on what rounds to zero.
[[nodiscard]] std::string format_signed(double change);
[[nodiscard]] std::string format_metric(MetricUnit unit, std::optional<double> value);

}  // namespace hotstep
