#include "cost/gpus.h"

#include <cmath>
#include "base/stats.h"

namespace hotstep {
namespace {

// The first that matches counts.
constexpr std::array kPeaks{
    Peak{"V100-PCIE", 14, 0, 112, 0, 0.9},
    Peak{"V100-", 15.7, 0, 125, 0, 0.9},
    Peak{"Tesla T4", 8.1, 0, 65, 0, 0.32},
    Peak{"A100 80GB PCIe", 19.5, 156, 312, 0, 1.935},
    Peak{"A100-SXM4-80GB", 19.5, 156, 312, 0, 2.039},
    Peak{"A100-SXM4-40GB", 19.5, 156, 312, 0, 1.555},
    Peak{"A100-PCIE-40GB", 19.5, 156, 312, 0, 1.555},
    Peak{"A100-PG509-200", 19.5, 156, 312, 0, 1.555},
    Peak{"L40S", 91.6, 183, 362, 733, 0.864},
    Peak{"H100 PCIe", 51, 378, 756, 1513, 2.0},
    Peak{"H100 80GB HBM3", 67, 495, 989, 1979, 3.35},
    Peak{"NVIDIA H200", 67, 495, 989, 1979, 4.8},
    Peak{"NVIDIA B200", 75, 1100, 2250, 4500, 7.7},
    Peak{"GeForce RTX 4090", 82.6, 82.6, 165, 330, 1.008},
    Peak{"MI210", 45.3, 0, 181, 0, 1.6},
    Peak{"MI300X", 163, 654, 1307, 2615, 5.3},
    Peak{"MI325X", 163, 654, 1307, 2615, 6.0},
};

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
    if (op.crosses_link() && !op.pageable && op.bytes >= kSmallestTellingCopy && op.duration() > 0)
      rates.push_back(static_cast<double>(op.bytes) / static_cast<double>(op.duration()));
  }
  if (const std::optional<double> rate = median(std::move(rates))) return {std::ceil(10 * *rate) / 10, true};
  return {usual_rate(trace.devices.empty() ? "" : trace.devices.front().name)};
}

Peak peak_of(std::string_view device_name) {
  // A slice of a device, or its sibling for another market, has other limits.
  if (contains_any(device_name, {"MIG", "Laptop", "NVL", "4090 D"})) return {};
  const auto* const found =
      std::ranges::find_if(kPeaks, [&](const Peak& peak) { return contains(device_name, peak.name); });
  return found == kPeaks.end() ? Peak{} : *found;
}

}  // namespace hotstep
