#include "rules/shared/detour_finding.h"

namespace hotstep::rules {

Finding finding_on(const Evidence& evidence, const Detour& detour, double factor) {
  Finding finding{.observed = detour.device_time, .explains = detour.spans};
  if (!detour.kernels.empty())
    finding.edits = {{"--device-speedup", evidence.analysis.detours().text_of(detour), factor}};
  if (detour.spans.empty()) return finding;
  const HostSpan& example = detour.spans[detour.spans.size() / 2];
  finding.example = example;
  finding.place = evidence.analysis.locator.place_at(example.thread, example.start + example.length() / 2);
  return finding;
}

Finding finding_without(const Evidence& evidence, const Detour& detour) {
  Finding finding = finding_on(evidence, detour);
  const std::string text = evidence.analysis.detours().text_of(detour);
  const auto waits = [&](const HostSpan& span) { return evidence.analysis.meter.waiting().overlap(span) > 0; };
  finding.edits.push_back({"--host-speedup", text, replay::kRemoved});
  if (std::ranges::any_of(detour.spans, waits)) finding.edits.push_back({"--drop-sync", text});
  return finding;
}

}  // namespace hotstep::rules
