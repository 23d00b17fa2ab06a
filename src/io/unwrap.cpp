#include "io/unwrap.h"

#include "base/error.h"
#include "base/text.h"
#include "io/decoders.h"

namespace hotstep {
namespace {

constexpr int kMostLayers = 4;

bool is_zstd(std::string_view head) {
  const bool skippable_frame = head.size() >= 4 && (head[0] & 0xF0) == 0x50 && head.substr(1, 3) == "\x2a\x4d\x18";
  return head.starts_with("\x28\xb5\x2f\xfd") || skippable_frame;
}

// Without a byte order mark, UTF-16 shows in its first two characters, which JSON keeps to ASCII.
bool is_utf16(std::string_view head, bool big_endian) {
  if (head.starts_with(big_endian ? "\xfe\xff" : "\xff\xfe")) return true;
  const std::size_t low = big_endian ? 1 : 0;
  return head.size() >= 4 && head[1 - low] == '\0' && head[3 - low] == '\0' && head[low + 2] != '\0' &&
         (head[low] == '{' || head[low] == '[' || is_space(head[low]));
}

}  // namespace

PeekableSource::PeekableSource(std::unique_ptr<Source> inner) : inner_(std::move(inner)), head_(kHeadBytes, '\0') {
  head_.resize(inner_->read(head_));
}

std::size_t PeekableSource::read_some(std::span<char> into) {
  if (served_ == head_.size()) return inner_->read_some(into);
  const std::size_t count = head_.copy(into.data(), into.size(), served_);
  served_ += count;
  return count;
}

std::unique_ptr<PeekableSource> unwrap(std::unique_ptr<Source> raw) {
  for (int layers = 0; layers <= kMostLayers; ++layers) {
    auto source = std::make_unique<PeekableSource>(std::move(raw));
    const std::string_view head = source->head();
    if (head.starts_with("\x1f\x8b")) {
      raw = decode_gzip(std::move(source));
    } else if (is_zstd(head)) {
      raw = decode_zstd(std::move(source));
    } else if (const bool big_endian = is_utf16(head, true); big_endian || is_utf16(head, false)) {
      raw = decode_utf16(std::move(source), big_endian);
    } else {
      if (head.starts_with("\xef\xbb\xbf")) source->skip(3);
      return source;
    }
  }
  throw Error("it is compressed more than four times over; unpack it first");
}

}  // namespace hotstep
