#include "rules/shared/detour_finding.h"

namespace hotstep::rules {
namespace {

Findings find_unmerged_lora(const Evidence& evidence) {
  const Detour& adapters = evidence.analysis.detours().lora_adapters;
  if (!evidence.analysis.landmarks.backward.empty() || evidence.share(adapters.device_time) < kNoticeablePct) return {};
  Finding finding = finding_without(evidence, adapters);
  finding.title = "A LoRA runs beside the weights, unmerged";
  finding.evidence = fmt::format("Its adapters add {} to {}, and take {}.", counted(adapters.kernels.size(), "kernel"),
                                 counted(adapters.spans.size(), "layer call"), format_time(adapters.device_time));
  return {finding};
}

}  // namespace

extern const Rule kUnmergedLora{
    .id = "unmerged-lora",
    .what = "The adapters of peft's LoRA layers take 2% of the run or more on the device. It needs stacks.",
    .why = "Each layer runs two more products, a scaling and a sum, which could be folded into its weight once.",
    .fix =
        "Call pipe.fuse_lora() after loading it, and pipe.unfuse_lora() before changing it or its scale. Quantised "
        "weights may not allow that.",
    .silent = "Training, which needs the adapters apart.",
    .find = find_unmerged_lora,
    .needs_like_stacks = true,
};

}  // namespace hotstep::rules
