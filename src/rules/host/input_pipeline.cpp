#include <fmt/format.h>

#include "base/text.h"
#include "base/units.h"
#include "rules/registry.h"

namespace hotstep::rules {
namespace {

Findings find_input_pipeline(const Evidence& evidence) {
  const Trace& trace = evidence.trace;
  const HostSpans& loads = evidence.analysis.landmarks.data_loading;
  const IntervalSet loading = time_of(loads);
  if (evidence.share(loading.length()) < 1) return {};

  const NameSet in_workers(
      trace, [](std::string_view name, const NameInfo&) { return contains(name, "_MultiProcessingDataLoaderIter"); });
  const bool has_workers = !find_spans(trace.annotations, in_workers).empty();
  const HostSpan& longest = *std::ranges::max_element(loads, {}, &HostSpan::length);
  Finding finding{
      .title = has_workers ? "The data loader's workers fall behind" : "Data is loaded in the main process",
      .place = evidence.analysis.locator.place_at(longest.thread, longest.start),
      .observed = loading.length(),
      .evidence =
          fmt::format("{} for a batch take {}", counted(loads.size(), "request"), format_time(loading.length())),
      .fix = has_workers ? "Raise num_workers or prefetch_factor, set persistent_workers=True, or make each sample "
                           "cheaper to load."
                         : "Pass num_workers=4 or more to the DataLoader, with pin_memory=True, so that batches are "
                           "ready in advance.",
      .edits = evidence.edits_for(replay::Edit::Kind::kHostSpeedup, loads),
      .least_saving_pct = 0.5,
  };
  if (evidence.analysis.has_device()) {
    finding.evidence += fmt::format(", of which the device idles for {}",
                                    format_time(evidence.analysis.gaps.host_idle.overlap(loading)));
  }
  finding.evidence += '.';
  return {finding};
}

}  // namespace

const Rule kInputPipeline{
    .id = "input-pipeline",
    .what = "The main thread spends over 1% of the run waiting for a DataLoader's next batch.",
    .why = "Nothing is launched meanwhile, so the device idles once its queue is empty.",
    .fix =
        "Load in worker processes, prefetch more, or move decoding and resizing out of the loop. The saving assumes "
        "that "
        "batches then arrive at once, which takes enough free cores.",
    .silent = "Loading that a busy device hides.",
    .find = find_input_pipeline,
};

}  // namespace hotstep::rules
