#include "analysis/loop/call_times.h"

#include <array>
#include <cmath>
#include <numeric>
#include "base/stats.h"

namespace hotstep {
namespace {

struct Moments {
  explicit Moments(std::span<const Nanos> samples) : count(static_cast<double>(samples.size())) {
    for (const Nanos sample : samples) mean += static_cast<double>(sample) / count;
    for (const Nanos sample : samples)
      variance += std::pow(static_cast<double>(sample) - mean, 2) / std::max(1.0, count - 1);
  }

  double count;
  double mean = 0;
  double variance = 0;
};

// The 97.5th percentile of Student's t. Beyond the table, its series in 1/n is within 0.1%.
double student_t(double freedom) {
  constexpr std::array kTable{12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365};
  const double n = std::max(1.0, std::floor(freedom + 1e-9));
  if (n <= kTable.size()) return kTable.at(static_cast<std::size_t>(n) - 1);
  return 1.95996 + 2.37227 / n + 2.82250 / (n * n) + 2.55585 / (n * n * n);
}

double margin_of(std::span<const Nanos> before, std::span<const Nanos> after, bool paired) {
  if (paired && before.size() == after.size()) {
    std::vector<Nanos> differences(before.size());
    std::ranges::transform(after, before, differences.begin(), std::minus{});
    const Moments each(differences);
    return student_t(each.count - 1) * std::sqrt(each.variance / each.count);
  }
  const Moments a(before);
  const Moments b(after);
  const double error_a = a.variance / a.count;
  const double error_b = b.variance / b.count;
  if (error_a + error_b == 0) return 0;
  const double freedom =
      std::pow(error_a + error_b, 2) / (error_a * error_a / (a.count - 1) + error_b * error_b / (b.count - 1));
  return student_t(freedom) * std::sqrt(error_a + error_b);
}

}  // namespace

Timing summarise(std::span<const Nanos> calls) {
  const Moments moments(calls);
  return {calls.size(), std::llround(moments.mean), *true_median<Nanos>({calls.begin(), calls.end()}),
          calls.size() > 1 ? std::optional<Nanos>(std::llround(std::sqrt(moments.variance))) : std::nullopt};
}

Change compare_calls(std::span<const Nanos> before, std::span<const Nanos> after, bool paired) {
  const double base = Moments(before).mean;
  Change change{100 * (Moments(after).mean - base) / base};
  if (before.size() > 1 && after.size() > 1) {
    const double margin = 100 * margin_of(before, after, paired) / base;
    change.interval_pct = {change.pct - margin, change.pct + margin};
  }
  return change;
}

std::optional<Change> compare_set_ups(const PipelineRun& before, const PipelineRun& after, bool paired) {
  if (before.calls.empty() || after.calls.empty()) return std::nullopt;
  Change change = compare_calls(before.calls, after.calls, paired);
  const Nanos gain = summarise(before.calls).mean - summarise(after.calls).mean;
  if (change.is_clear() && gain > 0 && before.first_call && after.first_call)
    change.pays_after = 1 + (std::max<Nanos>(0, *after.first_call - *before.first_call) + gain - 1) / gain;
  return change;
}

std::optional<Change> compare_with_eager(const PipelineRun& compiled) {
  if (compiled.eager_calls.empty()) return std::nullopt;
  return compare_set_ups({.first_call = summarise(compiled.eager_calls).mean, .calls = compiled.eager_calls}, compiled,
                         false);
}

}  // namespace hotstep
