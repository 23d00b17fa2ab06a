// Cuts a stream into chunks of whole events, as far as their look can tell.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "io/source.h"

namespace hotstep::kineto {

struct Chunk {
  std::vector<char> buffer;  // One spare byte, the text, then padding: room to make a JSON array in place.
  std::size_t size = 0;
  std::uint64_t offset = 0;      // Of the text, in the decompressed input.
  bool ends_with_comma = false;  // The cut fell at what looks like the separator of two events.
  bool is_last = false;

  [[nodiscard]] std::string_view text() const { return {buffer.data() + 1, size}; }
};

// The cuts depend on the bytes alone, never on the number of threads.
class ChunkCutter {
 public:
  // `start` is what has already been read of the event list, and lies at `offset`.
  ChunkCutter(Source& source, std::string start, std::uint64_t offset, std::size_t chunk_bytes)
      : source_(source), start_(std::move(start)), offset_(offset), chunk_bytes_(chunk_bytes) {}

  // False once the last chunk has been handed out.
  bool next(Chunk& chunk);

 private:
  Source& source_;
  std::string start_;
  std::size_t start_taken_ = 0;
  std::string carry_;
  std::uint64_t offset_;
  std::size_t chunk_bytes_;
  bool source_ended_ = false;
  bool done_ = false;
};

}  // namespace hotstep::kineto
