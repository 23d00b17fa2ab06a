#include "rules/shared/detour_finding.h"

namespace hotstep::rules {
namespace {

constexpr std::size_t kFewestCalls = 3;

Findings find_vae_in_loop(const Evidence& evidence) {
  const Detour& calls = evidence.analysis.detours().vae_in_steps;
  if (calls.spans.size() < kFewestCalls || !at_least_half(calls.spans.size(), evidence.analysis.loop.steps.size()) ||
      !evidence.analysis.landmarks.backward.empty() || evidence.share(calls.device_time) < kNoticeablePct)
    return {};
  Finding finding = finding_without(evidence, calls);
  finding.title = "The VAE runs inside the denoising loop";
  finding.evidence = fmt::format("{} in {} take {} on the device. The saving is for leaving them out.",
                                 counted(calls.spans.size(), "call"),
                                 counted(evidence.analysis.loop.steps.size(), "step"), format_time(calls.device_time));
  finding.explains.clear();  // A user who keeps the previews still wants to know what is slow in them.
  return {finding};
}

}  // namespace

extern const Rule kVaeInLoop{
    .id = "vae-in-loop",
    .what = "The VAE is called in at least half of the denoising steps, for 2% of the run or more on the device.",
    .why = "A decode can cost as much as a step, and only the last one makes the result.",
    .fix = "If these are previews, make fewer, or make them with a small decoder such as diffusers' AutoencoderTiny.",
    .silent = "Runs with a backward pass, such as guidance through the decoder, and fewer than three calls.",
    .find = find_vae_in_loop,
};

}  // namespace hotstep::rules
