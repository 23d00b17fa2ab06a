// Reads a PyTorch profiler trace (Kineto JSON).
#pragma once

#include <cstdint>
#include <memory>

#include "import/limits.h"
#include "io/source.h"
#include "model/trace.h"

namespace hotstep::kineto {

struct ReadOptions {
  unsigned threads = 1;
  std::uint64_t max_memory_mib = kDefaultMaxMemoryMib;
  std::size_t chunk_bytes = std::size_t{256} << 10;  // Small enough for a run and its index to stay in a core's cache.
  bool keep_log = false;                             // For torch's own table.
  bool use_fast_path = true;                         // Tests turn it off to compare the two readers.
};

// `source` may be compressed. Throws Error when it holds no usable trace.
[[nodiscard]] Trace read_trace(std::unique_ptr<Source> source, const ReadOptions& options);

}  // namespace hotstep::kineto
