#include "rules/rule.h"

namespace hotstep::rules {
namespace {

// Of the softmaxes. Attention has two for each, but a model has other softmaxes too.
constexpr double kFewestProductsPct = 180;

// The calls of the fused operator that found no kernel, and ran products and a softmax themselves.
struct Fallback {
  std::uint64_t calls = 0;
  Nanos time = 0;
};

Fallback fallback_in(const OperatorProfile& profile) {
  const ProfileRow math = profile.row("aten::_scaled_dot_product_attention_math");
  if (math.calls > 0) return {math.calls, profile.work_in(math)};
  // A cut table may lack that row, so every call counts that no kernel's row explains.
  const ProfileRow all = profile.row("aten::scaled_dot_product_attention");
  Fallback rest{all.calls, profile.work_in(all)};
  for (const ProfileRow& one : profile.rows) {
    if (!one.name.starts_with("aten::_scaled_dot_product") || contains(one.name, "backward")) continue;
    rest.calls -= std::min(rest.calls, one.calls);
    rest.time -= std::min(rest.time, profile.work_in(one));
  }
  return rest.calls > 0 ? rest : Fallback{};
}

Findings find_unfused_attention(const OperatorProfile& profile) {
  const ProfileRow softmax = profile.row("aten::_softmax");
  const ProfileRow einsum = profile.row("aten::einsum");
  const ProfileRow bmm = profile.row("aten::bmm");
  const ProfileRow scaled = profile.row("aten::baddbmm");
  const Fallback fallback = fallback_in(profile);
  const auto without = [](std::uint64_t all, std::uint64_t some) { return all - std::min(all, some); };
  const std::uint64_t softmaxes = without(softmax.calls, fallback.calls);
  const std::uint64_t products = std::max(einsum.calls, without(bmm.calls + scaled.calls, 2 * fallback.calls));
  if (percent(products, softmaxes) < kFewestProductsPct) return {};
  // einsum() runs bmm(), so only one of the two counts. Neither holds the softmax.
  const Nanos time = profile.work_in(softmax) +
                     std::max(profile.work_in(einsum), profile.work_in(bmm) + profile.work_in(scaled)) - fallback.time;
  const double share = profile.share_of_work(time);
  if (share < kNoticeablePct) return {};
  Finding finding = profile_finding(profile, time, share);
  finding.title = fmt::format("Attention looks written out as {} and softmax",
                              einsum.calls >= softmaxes ? "einsum" : "batched products");
  finding.evidence = fmt::format("{} of softmax go with {}. Together they take {} ({}).", counted(softmaxes, "call"),
                                 counted(products, "batched product"), format_time(time), format_percent(share));
  return {finding};
}

}  // namespace

extern const Rule kUnfusedAttention{
    .id = "unfused-attention",
    .what =
        "A table, or a trace with no device events, has about two batched products or einsums for each softmax, and "
        "they take 2% of the time or more.",
    .why = "The whole matrix of scores is written to memory and read back, which a fused kernel avoids.",
    .fix = "Use torch.nn.functional.scaled_dot_product_attention.",
    .silent =
        "A softmax with no products beside it, and the products that the fused operator runs when it has no kernel.",
    .find_in_profile = find_unfused_attention,
};

}  // namespace hotstep::rules
