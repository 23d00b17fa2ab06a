// A gate for CI: limits on metrics, given outright or as a tolerance against a baseline.
#pragma once

#include "compare/metrics.h"

namespace hotstep {

struct Limits {
  std::map<const Metric*, double> most;
  std::optional<double> tolerance_pct;

  // `value` is a number, which may have a unit such as ms, % or GiB.
  void set(std::string_view name, std::string_view value);
  void set_tolerance(std::string_view value);
  // Throws Error for what is no TOML, or is not understood.
  void read_toml(std::string_view text);
};

struct Checked {
  const Metric* metric;
  double value = 0;
  double limit = 0;
  std::optional<double> baseline;

  [[nodiscard]] bool passes() const { return value <= limit; }
};

struct CheckResult {
  std::vector<Checked> checks;
  std::vector<std::string> remarks;  // On what the baseline has, and could not be compared.
};

// `baseline` may be null. Throws Error for a limit that the input cannot show to hold.
[[nodiscard]] CheckResult check_limits(const Summary& report, const Summary* baseline, const Limits& limits);

}  // namespace hotstep
