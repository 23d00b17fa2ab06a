#include "rules/shared/detour_finding.h"

namespace hotstep::rules {
namespace {

Findings find_kernel_search(const Evidence& evidence) {
  const Detours& detours = evidence.analysis.detours();
  Findings findings;
  if (const Detour& search = detours.kernel_search; evidence.share(search.device_time) >= kNoticeablePct) {
    Finding& finding = findings.emplace_back(finding_without(evidence, search));
    finding.cause = "convolution";
    finding.title = fmt::format("The library searches for convolution algorithms{}", evidence.in(finding.place));
    finding.evidence = fmt::format(
        "{} of a new shape first ran {} to time them, for {}. The saving is that of a call whose shapes have been "
        "seen.",
        counted(search.spans.size(), "convolution"), counted(search.kernels.size(), "kernel"),
        format_time(search.device_time));
  }
  // Plans that are built in the first step alone are a cold start.
  const Detour& plans = detours.attention_plans;
  const auto is_late = [&](const HostSpan& span) { return evidence.analysis.loop.step_at(span.start).value_or(0) > 0; };
  if (const Nanos time = time_of(plans.spans).length();
      evidence.share(time) >= kNoticeablePct && std::ranges::any_of(plans.spans, is_late)) {
    Finding& finding = findings.emplace_back(finding_without(evidence, plans));
    finding.cause = "attention";
    finding.observed = time;
    finding.title = fmt::format("cuDNN keeps building attention plans{}", evidence.in(finding.place));
    finding.evidence =
        fmt::format("{} of {} take {} before they launch, as they do at each new shape.",
                    counted(plans.spans.size(), "call"), evidence.trace.text(finding.example->name), format_time(time));
    finding.fix = "Pad the sequence to a few fixed lengths, or call torch.backends.cuda.enable_cudnn_sdp(False).";
  }
  return findings;
}

}  // namespace

extern const Rule kKernelSearch{
    .id = "kernel-search",
    .what =
        "A convolution times several kernels before it runs, or cuDNN's attention spends 10 ms or more before it "
        "launches, for 2% of the run or more.",
    .why = "The library chooses or builds a kernel once for each new shape. If shapes keep changing, so does the cost.",
    .fix =
        "If sizes vary from call to call, turn torch.backends.cudnn.benchmark off (on ROCm, also set "
        "MIOPEN_FIND_MODE=FAST), which may choose slower kernels. If they do not, warm up once at each size.",
    .silent = "Attention plans that are built only in the first step.",
    .find = find_kernel_search,
};

}  // namespace hotstep::rules
