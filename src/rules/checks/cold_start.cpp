#include <fmt/format.h>

#include "base/units.h"
#include "rules/registry.h"

namespace hotstep::rules {
namespace {

Findings find_cold_start(const Evidence& evidence) {
  const HostSpans& calls = evidence.analysis.start_up;
  const Nanos time = time_of(calls).length();
  if (evidence.share(time) < 2) return {};
  const HostSpan& longest = *std::ranges::max_element(calls, {}, &HostSpan::length);
  return {{
      .title = "The driver or a library starts up inside the recording",
      .place = evidence.analysis.locator.place_at(longest.thread, longest.start),
      .observed = time,
      .evidence =
          fmt::format("{} of over 20 ms, {} in all; the longest is {} ({}).", counted(calls.size(), "runtime call"),
                      format_time(time), evidence.trace.text(longest.name), format_time(longest.length())),
      .fix = "Warm up with the same shapes before recording, timing or serving.",
      .edits = evidence.edits_for(replay::Edit::Kind::kHostSpeedup, calls),
      .least_saving_pct = 1,
  }};
}

}  // namespace

const Rule kColdStart{
    .id = "cold-start",
    .what =
        "Before the second step, runtime calls that wait for no device work take over 20 ms each, and 2% of the run "
        "together.",
    .why = "Creating a context and loading kernels happen once in a process, and hide the steady state.",
    .fix = "Warm up first. The saving is for a run that is already warm; the process still pays this once.",
    .silent = "Long waits, copies and graph launches, and the compiler's own calls.",
    .find = find_cold_start,
};

}  // namespace hotstep::rules
