// Bounds on an input, far above real use. Past one, reading stops with an Error.
#pragma once

#include <cstddef>
#include <cstdint>

namespace hotstep {

inline constexpr int kMaxJsonDepth = 256;
inline constexpr std::size_t kMaxSpanDepth = 10'000;
inline constexpr std::size_t kMaxEventBytes = std::size_t{64} << 20;  // Also the metadata on each side of the events.
inline constexpr std::uint64_t kMaxEvents = 2'000'000'000;            // Row ids have 32 bits.
inline constexpr std::uint64_t kDefaultMaxMemoryMib = 8192;

}  // namespace hotstep
