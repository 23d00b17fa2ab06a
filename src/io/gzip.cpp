#include <cstdint>
#include <new>

#include "io/decoders.h"

#ifdef HOTSTEP_HAVE_ISAL
#include <isa-l/igzip_lib.h>
#else
#include <zlib.h>
#endif

namespace hotstep {
namespace {

struct Inflated {
  std::size_t consumed;
  std::size_t produced;
  bool member_ended;
  bool failed;
};

template <class Stream>
void aim(Stream& stream, std::span<char> in, std::span<char> out) {
  stream.next_in = reinterpret_cast<std::uint8_t*>(in.data());
  stream.avail_in = static_cast<std::uint32_t>(in.size());
  stream.next_out = reinterpret_cast<std::uint8_t*>(out.data());
  stream.avail_out = static_cast<std::uint32_t>(out.size());
}

#ifdef HOTSTEP_HAVE_ISAL
class Inflater {
 public:
  void start_member() {
    isal_inflate_init(&state_);
    state_.crc_flag = ISAL_GZIP;
  }

  Inflated inflate_some(std::span<char> in, std::span<char> out) {
    aim(state_, in, out);
    const int status = isal_inflate(&state_);
    return {in.size() - state_.avail_in, out.size() - state_.avail_out, state_.block_state == ISAL_BLOCK_FINISH,
            status != ISAL_DECOMP_OK};
  }

 private:
  inflate_state state_{};
};
#else
class Inflater {
 public:
  Inflater() {
    constexpr int kGzipWrapper = 16;
    if (inflateInit2(&state_, MAX_WBITS + kGzipWrapper) != Z_OK) throw std::bad_alloc();
  }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&state_); }

  void start_member() { inflateReset(&state_); }

  Inflated inflate_some(std::span<char> in, std::span<char> out) {
    aim(state_, in, out);
    const int status = inflate(&state_, Z_NO_FLUSH);
    if (status == Z_MEM_ERROR) throw std::bad_alloc();
    return {in.size() - state_.avail_in, out.size() - state_.avail_out, status == Z_STREAM_END,
            status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR};
  }

 private:
  z_stream state_{};
};
#endif

class GzipDecoder final : public Decoder {
 public:
  using Decoder::Decoder;

  std::size_t read_some(std::span<char> into) override {
    while (!damage_.corrupt && !damage_.cut_short && (in_member_ || start_member())) {
      const std::span<char> packed = input();
      const Inflated step = inflater_.inflate_some(packed, into);
      consume(step.consumed);
      in_member_ = !step.member_ended;
      damage_.corrupt = step.failed;
      if (step.produced > 0) return step.produced;
      if (in_member_ && step.consumed == 0) (packed.empty() ? damage_.cut_short : damage_.corrupt) = true;
    }
    return 0;
  }

 private:
  // Zeros after a member are padding, and a stray newline comes from a download or a shell.
  bool start_member() {
    while (!input().empty() && (input()[0] == '\0' || input()[0] == '\n' || input()[0] == '\r')) consume(1);
    if (input().empty()) return false;
    inflater_.start_member();
    in_member_ = true;
    return true;
  }

  Inflater inflater_;
  bool in_member_ = false;
};

}  // namespace

std::unique_ptr<Source> decode_gzip(std::unique_ptr<Source> packed) {
  return std::make_unique<GzipDecoder>(std::move(packed));
}

}  // namespace hotstep
