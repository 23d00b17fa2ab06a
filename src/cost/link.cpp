#include "cost/link.h"

#include <cmath>

#include "base/stats.h"
#include "base/text.h"

namespace hotstep {
namespace {

// About four fifths of the rate of 16 lanes, which is what a large copy reaches.
constexpr double kPcie3 = 12;
constexpr double kPcie4 = 24;
constexpr double kPcie5 = 48;
constexpr std::int64_t kSmallestTellingCopy = 1 << 20;  // Below this, the time to start dominates.

// Traces that name no device are from before PCIe 4 was common.
double usual_rate(std::string_view device) {
  if (device.empty() || contains_any(device, {"V100", "P100", "Tesla T4", "RTX 20", "GTX", "TITAN"})) return kPcie3;
  return contains_any(device, {"H100", "H800", "H20", "B200", "B300", "GeForce RTX 50", "Blackwell"}) ? kPcie5 : kPcie4;
}

}  // namespace

LinkRate pinned_rate(const Trace& trace) {
  std::vector<double> rates;
  for (const DeviceOp& op : trace.device_ops) {
    const bool crosses = op.direction == CopyDirection::kToDevice || op.direction == CopyDirection::kToHost;
    if (crosses && !op.pageable && op.bytes >= kSmallestTellingCopy && op.duration() > 0)
      rates.push_back(static_cast<double>(op.bytes) / static_cast<double>(op.duration()));
  }
  if (const std::optional<double> rate = median(std::move(rates))) return {std::ceil(10 * *rate) / 10, true};
  return {usual_rate(trace.devices.empty() ? "" : trace.devices.front().name)};
}

}  // namespace hotstep
