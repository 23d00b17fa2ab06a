#include "report/report.h"

namespace hotstep {

namespace {

std::string summary_of(const OperatorProfile& profile) {
  const auto top = std::ranges::max_element(profile.rows, {}, &ProfileRow::own);
  std::string text =
      profile.host > 0 ? format_time(profile.host) + " of host time" : "the host's total time is not given";
  if (top != profile.rows.end() && top->own > 0 && profile.host > 0)
    text += fmt::format(", {} of it in {}", format_percent(profile.share_of_host(top->own)), top->name);
  if (profile.device > 0) return text + fmt::format("; {} of device time.", format_time(profile.device));
  if (profile.asynchronous_device.empty()) return text + ".";
  const bool has_totals = std::ranges::any_of(profile.rows, [](const ProfileRow& one) { return one.device_total > 0; });
  return text + fmt::format(". It ran on {}, and has no {} for that device.", profile.asynchronous_device,
                            has_totals ? "total time" : "times");
}

}  // namespace

TableReport make_table_report(const OperatorTable& table) {
  const OperatorProfile profile = profile_of(table);
  TableReport report{table, summary_of(profile), {}, find_all(&Rule::find_in_profile, profile)};
  double own = 0;
  for (const TableRow& one : table.rows) own += one.self_cpu.value_or(0);
  if (table.self_cpu_total > 0 && table.rows.front().self_cpu)
    report.covered_pct = std::min(100.0, percent(own, *table.self_cpu_total));
  return report;
}

}  // namespace hotstep
