#include "rules/rule.h"

namespace hotstep::rules {
namespace {

constexpr double kUsualClonesPct = 5;  // Any model makes a few.

Findings find_layout_copies(const OperatorProfile& profile) {
  // contiguous() and reshape() copy through clone(), so this is the larger of the two and not their sum.
  const ProfileRow clones =
      std::max(profile.row("aten::clone"), profile.row("aten::contiguous"),
               [&](const ProfileRow& a, const ProfileRow& b) { return profile.work_in(a) < profile.work_in(b); });
  const Nanos time = profile.work_in(clones);
  const double share = profile.share_of_work(time);
  if (share < kUsualClonesPct) return {};
  const bool may_be_waits = profile.device == 0 && !profile.asynchronous_device.empty();
  Finding finding = profile_finding(profile, time, may_be_waits ? 0 : share);
  finding.title = fmt::format("Clones and changes of layout take {} of the {} time", format_percent(share),
                              profile.device > 0 ? "device's" : "host's");
  finding.evidence =
      fmt::format("{} of {}, {} in all.{}", counted(clones.calls, "call"), clones.name, format_time(time),
                  may_be_waits ? " Some of that may be the wait for other device work." : "");
  return {finding};
}

}  // namespace

extern const Rule kLayoutCopies{
    .id = "layout-copies",
    .what =
        "In a table, or a trace with no device events, aten::clone takes 5% of the time or more. contiguous(), and "
        "reshape() or rearrange() after a transpose, copy through it.",
    .why = "The data is read and written once more, and nothing is computed.",
    .fix =
        "Keep one layout through a block, pass strided views to operators that take them, or let torch.compile fuse "
        "the copies away. Drop any clone() that nothing writes to.",
    .silent = "A smaller share. An explicit clone() looks the same, and counts.",
    .find_in_profile = find_layout_copies,
};

}  // namespace hotstep::rules
