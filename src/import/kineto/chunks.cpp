#include "import/kineto/chunks.h"

#include "base/text.h"
#include "import/kineto/boundaries.h"
#include "import/kineto/fast.h"

namespace hotstep::kineto {

bool ChunkCutter::next(Chunk& chunk) {
  if (done_) return false;
  const std::size_t room = std::max(chunk_bytes_, carry_.size() + chunk_bytes_ / 2);
  if (chunk.buffer.size() < 1 + room + kPadding) chunk.buffer.resize(1 + room + kPadding);
  char* const text = chunk.buffer.data() + 1;
  chunk.size = carry_.copy(text, carry_.size());
  const std::size_t from_start = start_.copy(text + chunk.size, room - chunk.size, start_taken_);
  start_taken_ += from_start;
  chunk.size += from_start;
  if (!source_ended_) {
    chunk.size += source_.read({text + chunk.size, room - chunk.size});
    source_ended_ = chunk.size < room;
  }

  const std::size_t comma = find_last_separator(chunk.text());
  chunk.ends_with_comma = comma != kNotFound;
  const std::size_t cut = chunk.ends_with_comma ? comma + 1 : chunk.size;
  carry_ = chunk.text().substr(cut);
  chunk.size = cut;
  std::fill_n(text + cut, kPadding, ' ');
  chunk.offset = offset_;
  offset_ += cut;
  chunk.is_last = done_ = source_ended_ && !chunk.ends_with_comma;
  return true;
}

}  // namespace hotstep::kineto
