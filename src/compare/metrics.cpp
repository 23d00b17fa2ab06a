#include "compare/metrics.h"

#include <fmt/format.h>

#include <cmath>

#include "base/error.h"
#include "base/stats.h"
#include "base/units.h"
#include "compare/saved.h"

namespace hotstep {
namespace {

using enum MetricUnit;
using json::items;
using json::member;
using saved::at;
using saved::number_at;

constexpr std::string_view kNeedsDevice = "a trace with device work";
constexpr std::array kMetrics{
    Metric{"wall_us", "wall_time", "wall time", kMicros, "a trace", true},
    Metric{"step_us", "step_time", "time per step", kMicros, "a trace with steps"},
    Metric{"call_us", "call_time", "time per call", kMicros, "a run of `hotstep pipeline`", true},
    Metric{"busy_us", "busy_time", "device busy", kMicros, kNeedsDevice, true},
    Metric{"idle_us", "idle_time", "device idle", kMicros, kNeedsDevice, true},
    Metric{"idle_pct", "idle_share", "idle share", kPercent, kNeedsDevice},
    Metric{"kernels_per_step", "", "kernels per step", kCount, "a trace with steps and device work"},
    Metric{"syncs", "", "syncs", kCount, "a trace with runtime calls", true},
    Metric{"syncs_in_loop", "", "syncs in the loop", kCount,
           "a trace with steps and runtime calls, or an audit with a loop", true},
    Metric{"peak_memory_bytes", "peak_memory", "peak memory", kBytes,
           "a trace recorded with profile_memory, or a benchmark"},
    Metric{"graph_breaks", "", "graph breaks", kCount, "a TORCH_TRACE log"},
    Metric{"recompiles", "", "recompiles", kCount, "a TORCH_TRACE log"},
    Metric{"compile_s", "compile_time", "compile time", kSeconds, "a TORCH_TRACE log or compile_times()"},
    Metric{"self_cpu_us", "", "host time in the table", kMicros, "a pasted table"},
    Metric{"self_device_us", "", "device time in the table", kMicros, "a pasted table with device columns"},
};

void note(Metrics& metrics, std::string_view name, std::optional<double> value) {
  if (value) metrics.values[name] = std::max(*value, metrics.of(name).value_or(*value));
}

void read_steps(std::string_view trace, Metrics& metrics) {
  const std::vector<std::string_view> steps = items(member(trace, "steps"));
  std::vector<StepFigures> figures;
  for (const std::string_view step : steps) {
    if (const std::optional<Nanos> time = saved::time_at(step, {"wall_us"}))
      figures.push_back({*time, number_at(step, {"kernels"}), number_at(step, {"device_us"}),
                         number_at(step, {"compiled_kernels"}) > 0});
  }
  metrics.take_steps(std::move(figures), member(trace, "first_step_differs") == "true");
  metrics.steps_found_by = json::text_of(member(trace, "steps_found_by"));
  if (!metrics.of("busy_us")) {
    for (const std::string_view op : items(member(trace, "operators")))
      metrics.operators += number_at(op, {"calls"}).value_or(0);
  }

  // A trace of the host alone cannot show a sync.
  const bool sees_syncs =
      steps.empty() ? member(trace, "launches").starts_with('{') : number_at(steps.front(), {"blocked_us"}).has_value();
  std::array<double, 2> syncs{};
  for (const std::string_view one : items(member(trace, "syncs"))) {
    const double count = number_at(one, {"count"}).value_or(0);
    const bool in_loop = member(one, "in_loop") == "true";
    syncs.at(in_loop ? 1 : 0) += count;
    if (in_loop && count <= 2 && count < static_cast<double>(steps.size())) metrics.one_off_syncs += count;
  }
  if (sees_syncs) note(metrics, "syncs", syncs[0] + syncs[1]);
  if (sees_syncs && !steps.empty()) note(metrics, "syncs_in_loop", syncs[1]);
}

Metrics of_trace(std::string_view trace) {
  Metrics metrics;
  const std::optional<double> wall = number_at(trace, {"wall_us"});
  const std::optional<double> idle = number_at(trace, {"device", "idle_us"});
  note(metrics, "wall_us", wall);
  note(metrics, "busy_us", number_at(trace, {"device", "busy_us"}));
  note(metrics, "idle_us", idle);
  if (idle && wall) note(metrics, "idle_pct", percent(*idle, *wall));
  if (const std::vector<std::string_view> pools = items(member(trace, "memory")); !pools.empty())
    note(metrics, "peak_memory_bytes", number_at(pools.front(), {"peak_bytes"}));
  read_steps(trace, metrics);
  return metrics;
}

// What one rank cannot show is unknown.
void keep_worst(Metrics& worst, const Metrics& rank) {
  std::erase_if(worst.values, [&](const auto& entry) { return !rank.of(entry.first); });
  if (rank.of("step_us") > worst.of("step_us")) {
    worst.samples = rank.samples;
    worst.each_step = rank.each_step;
  }
  for (auto& [name, value] : worst.values) value = std::max(value, *rank.of(name));
}

void read_pipeline(std::string_view pipeline, Metrics& metrics) {
  note(metrics, "call_us", number_at(pipeline, {"calls", "mean_us"}));
  for (const std::string_view call : items(at(pipeline, {"calls", "each_us"})))
    metrics.samples["call_us"].push_back(saved::time_at(call, {}).value_or(0));
  if (!metrics.of("wall_us")) note(metrics, "peak_memory_bytes", number_at(pipeline, {"peak_memory_bytes"}));
}

}  // namespace

std::optional<double> Metrics::of(std::string_view name) const {
  const auto found = values.find(name);
  return found == values.end() ? std::nullopt : std::optional(found->second);
}

void Metrics::take_steps(std::vector<StepFigures> all, bool first_differs) {
  std::vector<Nanos> times;
  std::vector<double> kernels;
  for (const StepFigures& step : std::span(all).subspan(first_differs && !all.empty() ? 1 : 0)) {
    times.push_back(step.wall);
    if (step.kernels) kernels.push_back(*step.kernels);
  }
  values.erase("step_us");
  values.erase("kernels_per_step");
  if (const std::optional<Nanos> typical = true_median(times)) values["step_us"] = static_cast<double>(*typical) / 1000;
  note(*this, "kernels_per_step", median(kernels));
  samples["step_us"] = std::move(times);
  steps = all.size();
  each_step = std::move(all);
}

std::span<const Metric> all_metrics() { return kMetrics; }

const Metric& metric_named(std::string_view name) {
  std::string names;
  for (const Metric& metric : kMetrics) {
    if (name == metric.name || (name == metric.alias && !name.empty())) return metric;
    names += fmt::format("{}{}", names.empty() ? "" : ", ", metric.name);
  }
  throw Error(fmt::format("there is no metric '{}'; the metrics are {}", name, names));
}

Metrics metrics_in(std::string_view report) {
  Metrics metrics = of_trace(member(report, "trace"));
  double ops = number_at(report, {"trace", "device", "ops"}).value_or(0);
  for (const std::string_view rank : items(member(report, "ranks"))) {
    keep_worst(metrics, of_trace(rank));
    ops = std::min(ops, number_at(rank, {"device", "ops"}).value_or(0));
  }
  for (const Warning& warning : saved::warnings_in(report))
    metrics.lost_kernels |= warning.code == "lost-kernels" && 100 * static_cast<double>(warning.count) > ops;
  if (!metrics.of("syncs_in_loop")) note(metrics, "syncs_in_loop", number_at(report, {"audit", "syncs_in_loop"}));
  if (metrics.steps == 0)
    metrics.steps = static_cast<std::size_t>(std::max(0.0, number_at(report, {"audit", "steps"}).value_or(0)));
  // The newest run with a trace is the one whose other figures these are.
  std::string_view pipeline;
  for (const std::string_view run : items(member(report, "runs"))) {
    if (!metrics.of("wall_us") || member(run, "trace").starts_with('{')) pipeline = member(run, "pipeline");
  }
  read_pipeline(pipeline, metrics);

  const std::string_view compile = member(report, "compile");
  note(metrics, "compile_s", number_at(compile, {"total_s"}));
  for (const std::string_view name : {"graph_breaks", "recompiles"}) {
    if (at(compile, {"recorded", name}) == "true") note(metrics, name, items(member(compile, name)).size());
  }
  for (const std::string_view table : items(member(report, "tables"))) {
    note(metrics, "self_cpu_us", number_at(table, {"self_cpu_total_us"}));
    note(metrics, "self_device_us", number_at(table, {"self_device_total_us"}));
  }
  return metrics;
}

std::string_view name_of(MetricUnit unit) {
  return std::array{"us", "s", "pct", "bytes", "count"}.at(static_cast<std::size_t>(unit));
}

std::string format_signed(double change) { return std::abs(change) < 0.05 ? "0.0" : fmt::format("{:+.1f}", change); }

std::string format_metric(MetricUnit unit, std::optional<double> value) {
  if (!value) return "?";
  switch (unit) {
    case kMicros: return format_seconds(*value / 1e6);
    case kSeconds: return format_seconds(*value);
    case kPercent: return fmt::format("{:.1f}%", *value);
    case kBytes: return format_bytes(std::llround(*value));
    case kCount: break;
  }
  return *value >= 0 && *value == std::floor(*value) ? format_count(static_cast<std::uint64_t>(*value))
                                                     : fmt::format("{:.2f}", *value);
}

}  // namespace hotstep
