#include "compare/limits.h"

#include <fmt/format.h>

#include <cmath>

#include "base/error.h"
#include "compare/saved.h"
#include "import/text/lines.h"

namespace hotstep {
namespace {

constexpr double kUsualTolerancePct = 5;

std::optional<double> scale_of(MetricUnit unit, std::string_view suffix) {
  using enum MetricUnit;
  if (suffix.empty() || (unit == kPercent && suffix == "%")) return 1;
  const std::map<std::string_view, double> times{{"us", 1}, {"ms", 1e3}, {"s", 1e6}, {"min", 6e7}};
  const std::map<std::string_view, double> sizes{{"B", 1},        {"KB", 1e3},     {"MB", 1e6},    {"GB", 1e9},
                                                 {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}};
  if (unit == kBytes && sizes.contains(suffix)) return sizes.at(suffix);
  if (unit <= kSeconds && times.contains(suffix)) return times.at(suffix) / (unit == kSeconds ? 1e6 : 1);
  return std::nullopt;
}

double amount_of(std::string_view what, MetricUnit unit, std::string_view value) {
  const std::string plain = lowercase(trim(value));
  // A number such as 1e9 has no sign in its exponent.
  std::optional<double> number = json::to_number(plain);
  std::string_view suffix = number ? "" : trim(value);
  if (!number) number = text::take_number(suffix);
  const std::optional<double> scale = scale_of(unit, trim(suffix));
  if (!number || !scale || *number < 0)
    throw Error(fmt::format("the limit '{}' on {} must be a number, 0 or more, with a unit that suits it or none",
                            value, what));
  return *number * *scale;
}

void add_baseline(const Metrics& now, const Metrics& before, const Limits& limits, std::vector<Checked>& checked) {
  const double tolerance = limits.tolerance_pct.value_or(kUsualTolerancePct);
  const std::size_t had = checked.size();
  for (const Metric& metric : all_metrics()) {
    const std::optional<double> value = now.of(metric.name);
    const std::optional<double> base = before.of(metric.name);
    // A small idle time swings by more than any tolerance, and its share covers it.
    if (!value || !base || limits.most.contains(&metric) || metric.name == "idle_us") continue;
    double limit = metric.unit == MetricUnit::kPercent ? *base + tolerance : *base * (1 + tolerance / 100);
    if (metric.grows_with_steps && now.steps != before.steps) {
      if (metric.name != "syncs_in_loop" || before.steps == 0) continue;
      limit *= std::max(1.0, static_cast<double>(now.steps) / static_cast<double>(before.steps));
    }
    checked.push_back({&metric, *value, limit, base});
  }
  if (checked.size() == had && limits.most.empty()) throw Error("the input and the baseline have no metric in common");
}

}  // namespace

void Limits::set(std::string_view name, std::string_view value) {
  const Metric& metric = metric_named(name);
  const bool lacks_unit = name == metric.alias && metric.unit <= MetricUnit::kSeconds && json::to_number(trim(value));
  if (lacks_unit) throw Error(fmt::format("the limit '{}' on {} needs a unit, such as ms or s", value, name));
  most[&metric] = amount_of(name, metric.unit, value);
}

void Limits::set_tolerance(std::string_view value) {
  tolerance_pct = amount_of("the tolerance", MetricUnit::kPercent, value);
}

std::vector<Checked> check_limits(std::string_view report, std::string_view baseline, const Limits& limits) {
  const Metrics now = metrics_in(report);
  std::vector<Checked> checked;
  for (const auto& [metric, limit] : limits.most) {
    const std::optional<double> value = now.of(metric->name);
    if (!value) throw Error(fmt::format("the input cannot show {}; that takes {}", metric->name, metric->needs));
    checked.push_back({metric, *value, limit});
  }
  if (!baseline.empty()) add_baseline(now, metrics_in(baseline), limits, checked);
  for (const Warning& warning : saved::warnings_in(report)) {
    const bool is_partial = is_any(warning.code, {"cut-short", "run-failed", "recording-stopped", "compile-unfinished",
                                                  "unreadable-record", "unreadable-rank"});
    if (is_partial && std::ranges::all_of(checked, &Checked::passes))
      throw Error(fmt::format("the input is incomplete [{}], so it cannot show that the limits hold", warning.code));
  }
  return checked;
}

}  // namespace hotstep
