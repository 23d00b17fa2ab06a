#include "rules/rule.h"

namespace hotstep::rules {
namespace {

Findings find_input_pipeline(const Evidence& evidence) {
  const Trace& trace = evidence.trace;
  const HostSpans& loads = evidence.analysis.landmarks.data_loading;
  const IntervalSet loading = time_of(loads);
  if (evidence.share(loading.length()) < 1) return {};

  const bool has_workers = !find_spans(trace.annotations, {trace, Tag::kLoaderWorkers}).empty();
  const HostSpan& longest = *std::ranges::max_element(loads, {}, &HostSpan::length);
  Finding finding{
      .cause = has_workers ? "workers" : "main-process",
      .title = has_workers ? "The data loader's workers fall behind" : "Data is loaded in the main process",
      .place = evidence.analysis.locator.place_at(longest.thread, longest.start),
      .observed = loading.length(),
      .evidence =
          fmt::format("{} for a batch take {}", counted(loads.size(), "request"), format_time(loading.length())),
      .fix = has_workers ? "Raise num_workers or prefetch_factor, set persistent_workers=True, or make each sample "
                           "cheaper to load."
                         : "Pass num_workers=4 or more to the DataLoader, with pin_memory=True, so that batches are "
                           "ready in advance.",
      .edits = evidence.edits_for("--host-speedup", loads),
      .least_saving_pct = 0.5,
  };
  if (evidence.analysis.has_device()) {
    finding.evidence += fmt::format(", of which the device idles for {}",
                                    format_time(evidence.analysis.gaps.host_idle.overlap(loading)));
  }
  finding.evidence += '.';
  return {finding};
}

bool loading_persists(const Finding& finding, const TwoRuns& runs) {
  if (std::ranges::count(runs.others_findings, finding.rule, &Finding::rule) > 0) return false;  // For another cause.
  const auto cost = [](const Analysis& run) {
    const IntervalSet loading = time_of(run.landmarks.data_loading);
    const Nanos time = run.has_device() ? run.gaps.host_idle.overlap(loading) : loading.length();
    return time / std::max<Nanos>(1, std::ssize(run.landmarks.data_loading));
  };
  return cost(runs.other) > 0 && cost(runs.other) >= cost(runs.own) / 2;
}

}  // namespace

extern const Rule kInputPipeline{
    .id = "input-pipeline",
    .what = "The main thread spends over 1% of the run waiting for a DataLoader's next batch.",
    .why = "Nothing is launched meanwhile, so the device idles once its queue is empty.",
    .fix =
        "Load in worker processes, prefetch more, or move decoding and resizing out of the loop. The saving assumes "
        "that batches then arrive at once, which takes enough free cores.",
    .silent = "Loading that a busy device hides.",
    .find = find_input_pipeline,
    .needs = Need::kTimeline,
    .persists = loading_persists,
};

}  // namespace hotstep::rules
