// Bounds on an input, far above real use, and the options of reading. Past a bound, reading stops with an Error.
#pragma once

#include <cstddef>
#include <cstdint>

namespace hotstep {

inline constexpr int kMaxJsonDepth = 256;
inline constexpr std::size_t kMaxSpanDepth = 10'000;
inline constexpr std::size_t kMaxEventBytes = std::size_t{64} << 20;  // Also the metadata on each side of the events.
inline constexpr std::uint64_t kMaxEvents = 2'000'000'000;            // Row ids have 32 bits.
inline constexpr std::uint64_t kDefaultMaxMemoryMib = 8192;

struct ReadOptions {
  unsigned threads = 1;
  std::uint64_t max_memory_mib = kDefaultMaxMemoryMib;
  std::size_t chunk_bytes = std::size_t{256}
                            << 10;  // Small enough for a chunk and its index to stay in a core's cache.
  bool keep_log = false;            // For torch's own table.
  bool use_fast_path = true;        // Tests turn it off to compare the two readers.
};

}  // namespace hotstep
