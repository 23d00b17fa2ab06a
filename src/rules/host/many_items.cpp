#include "rules/rule.h"

namespace hotstep::rules {
namespace {

constexpr std::uint64_t kFewestCalls = 100;

Findings find_many_items(const OperatorProfile& profile) {
  const ProfileRow item = profile.row("aten::item");
  const ProfileRow reads = item.calls > 0 ? item : profile.row("aten::_local_scalar_dense");
  const double share = profile.share_of_host(reads.total);
  if (reads.calls < kFewestCalls || (profile.asynchronous_device.empty() && share < kNoticeablePct)) return {};
  Finding finding = profile_finding(profile, reads.total, 0);
  finding.title = fmt::format("{} read a single value from a tensor", counted(reads.calls, "call"));
  finding.evidence =
      fmt::format("They take {} ({}). Each one on a device tensor is a sync; those on host tensors look the same here.",
                  format_time(reads.total), format_percent(share));
  return {finding};
}

}  // namespace

extern const Rule kManyItems{
    .id = "many-items",
    .what = "A table, or a trace with no device events, has 100 calls of aten::item or more.",
    .why = "Each read of a device tensor makes the host wait, and breaks a compiled graph.",
    .fix =
        "Read many values at once with .tolist(), or keep them as Python numbers. `hotstep audit` gives the lines of "
        "those that sync.",
    .silent = "Reads that take under 2% of a run that shows no device.",
    .find_in_profile = find_many_items,
};

}  // namespace hotstep::rules
