#include "import/kineto/chunks.h"

#include "base/text.h"
#include "import/kineto/boundaries.h"
#include "import/kineto/fast.h"

namespace hotstep::kineto {

bool ChunkCutter::next(Run& run) {
  if (done_) return false;
  const std::size_t room = std::max(chunk_bytes_, carry_.size() + chunk_bytes_ / 2);
  if (run.buffer.size() < 1 + room + kPadding) run.buffer.resize(1 + room + kPadding);
  char* const text = run.buffer.data() + 1;
  run.size = carry_.copy(text, carry_.size());
  const std::size_t from_start = start_.copy(text + run.size, room - run.size, start_taken_);
  start_taken_ += from_start;
  run.size += from_start;
  if (!source_ended_) {
    run.size += source_.read({text + run.size, room - run.size});
    source_ended_ = run.size < room;
  }

  const std::size_t comma = find_last_separator(run.text());
  run.ends_with_comma = comma != kNotFound;
  const std::size_t cut = run.ends_with_comma ? comma + 1 : run.size;
  carry_ = run.text().substr(cut);
  run.size = cut;
  std::fill_n(text + cut, kPadding, ' ');
  run.offset = offset_;
  offset_ += cut;
  run.is_last = done_ = source_ended_ && !run.ends_with_comma;
  return true;
}

}  // namespace hotstep::kineto
