// Everything that `hotstep diff` says.
#pragma once

#include "compare/diff/wall_parts.h"
#include "compare/metrics.h"
#include "report/report.h"

namespace hotstep {

// A saved report has no report.
struct ComparedRun {
  std::string name;
  std::string report;  // JSON.
  std::unique_ptr<Report> live;
  std::vector<std::string> remarks;  // On what was left unread.
  bool left_out_runs = false;        // It is one of several traces that nothing ties together.
};

struct MetricChange {
  const Metric* metric;
  std::optional<double> before;
  std::optional<double> after;
  std::optional<double> pct;
  std::optional<bool> within_noise;  // Known for times that have several steps or calls behind them.
};

struct Diff {
  std::string summary;
  std::vector<std::string> notes;
  std::vector<Warning> warnings;
  std::vector<MetricChange> metrics;
  std::string_view parts_of;  // What the parts add up to.
  std::vector<Part> parts;    // The largest change first.
  Findings fixed;
  Findings added;
  Findings remaining;
  std::optional<Nanos> measured_saving;  // Of all that was fixed together.
};

[[nodiscard]] std::vector<Warning> warnings_under_name(const ComparedRun& side);
// On two reports that were recorded with different options or devices.
[[nodiscard]] std::vector<Warning> warnings_on_pair(std::string_view before, std::string_view after);

// Null for a saved report, and without a trace.
[[nodiscard]] const Analysis* analysis_of(const ComparedRun& side);

// Throws Error when the two have nothing to compare.
[[nodiscard]] Diff make_diff(const ComparedRun& before, const ComparedRun& after);

}  // namespace hotstep
