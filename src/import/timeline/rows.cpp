#include "import/timeline/rows.h"

namespace hotstep::timeline {

std::uint64_t Rows::estimated_bytes() const {
  const auto bytes = [](const auto&... lists) { return ((lists.size() * sizeof(lists.front())) + ...); };
  constexpr std::size_t kBytesPerLane = 256;
  return 2 * bytes(frames, annotations, operators, calls, device_ops, other_spans, overlays, syncs, memory, windows,
                   queue_full) +
         strings.bytes() + strings.size() * sizeof(NameInfo) + lanes.bytes() + lanes.size() * kBytesPerLane;
}

std::string_view Rows::process_of(LaneId lane) const {
  const std::string_view text = lanes[static_cast<StringId>(lane)];
  return text.substr(0, text.find(kLaneSeparator));
}

std::string_view Rows::thread_of(LaneId lane) const {
  const std::string_view text = lanes[static_cast<StringId>(lane)];
  return text.substr(text.find(kLaneSeparator) + 1);
}

}  // namespace hotstep::timeline
