#include <fmt/format.h>

#include "base/units.h"
#include "rules/operator_profile.h"
#include "rules/registry.h"

namespace hotstep::rules {
namespace {

Findings find_unfused_attention(const OperatorProfile& profile) {
  const ProfileRow softmax = profile.row("aten::_softmax");
  const ProfileRow einsum = profile.row("aten::einsum");
  const ProfileRow bmm = profile.row("aten::bmm");
  const ProfileRow scaled = profile.row("aten::baddbmm");
  const std::uint64_t products = std::max(einsum.calls, bmm.calls + scaled.calls);
  const auto is_fused = [](const ProfileRow& one) { return contains(one.name, "scaled_dot_product"); };
  if (softmax.calls == 0 || 10 * products < 18 * softmax.calls || std::ranges::any_of(profile.rows, is_fused))
    return {};
  // einsum() runs bmm(), so only one of the two counts. Neither holds the softmax.
  const Nanos time =
      profile.work_in(softmax) + std::max(profile.work_in(einsum), profile.work_in(bmm) + profile.work_in(scaled));
  const double share = profile.share_of_work(time);
  if (share < 2) return {};
  Finding finding = profile.finding(time, share);
  finding.title = fmt::format("Attention looks written out as {} and softmax",
                              einsum.calls >= softmax.calls ? "einsum" : "batched products");
  finding.evidence =
      fmt::format("{} of softmax go with {}. Together they take {} ({}).", counted(softmax.calls, "call"),
                  counted(products, "batched product"), format_time(time), format_percent(share));
  finding.fix = kUnfusedAttention.fix;
  return {finding};
}

}  // namespace

const Rule kUnfusedAttention{
    .id = "unfused-attention",
    .what =
        "A table, or a trace with no device events, has about two batched products or einsums for each softmax, and "
        "they take 2% of the time or more.",
    .why = "The whole matrix of scores is written to memory and read back, which a fused kernel avoids.",
    .fix = "Use torch.nn.functional.scaled_dot_product_attention.",
    .silent = "A softmax with no products beside it, and runs that already call the fused operator.",
    .find_in_profile = find_unfused_attention,
};

}  // namespace hotstep::rules
