#include <fmt/format.h>

#include "base/units.h"
#include "rules/registry.h"

namespace hotstep::rules {
namespace {

Findings find_exposed_communication(const Evidence& evidence) {
  const Analysis& analysis = evidence.analysis;
  const DeviceTime& device = analysis.device.total;
  if (evidence.share(device.exposed_communication) < 5 || evidence.verdict.bound == Bound::kUnknown) return {};
  // Where the host sets the pace, a collective has no compute beside it only because none has been launched.
  const Nanos on_path =
      evidence.path != nullptr ? evidence.path->total(replay::PathKind::kCommunication) : device.exposed_communication;
  if (evidence.share(on_path) < 2) return {};

  const auto longest = std::ranges::find(analysis.kernels, WorkKind::kCommunication, &KernelTotal::kind);
  return {{
      .title = "Communication is not hidden behind compute",
      .place = longest == analysis.kernels.end() ? Place{} : longest->origin.place,
      .observed = device.exposed_communication,
      .evidence = fmt::format("Collectives take {}, and {} of that has no compute beside it.",
                              format_time(device.communication), format_time(device.exposed_communication)),
      .fix = "Compare the ranks first: a collective's time includes waiting for the slowest. Then overlap it "
             "(async_op=True, "
             "prefetching, bucket sizes), or send less (lower precision, accumulated gradients).",
      .unpriced = "one rank's trace cannot tell transfer from waiting for the others",
  }};
}

}  // namespace

const Rule kExposedCommunication{
    .id = "exposed-communication",
    .what = "Collectives run with no compute beside them for 5% of the run or more, and lie on the critical path.",
    .why = "The device does no useful work meanwhile.",
    .fix = "Even out the ranks, overlap collectives with compute, or send less.",
    .silent = "Collectives that overlap compute, and those that a slow host leaves room for anyway.",
    .find = find_exposed_communication,
};

}  // namespace hotstep::rules
