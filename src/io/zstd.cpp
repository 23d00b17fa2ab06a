#include <zstd.h>
#include <zstd_errors.h>

#include <new>

#include "io/decoders.h"

namespace hotstep {
namespace {

class ZstdDecoder final : public Decoder {
 public:
  explicit ZstdDecoder(std::unique_ptr<Source> packed) : Decoder(std::move(packed)) {
    if (!context_) throw std::bad_alloc();
    constexpr int kWidestWindowLog = 31;  // What `zstd --long=31` writes.
    ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax, kWidestWindowLog);
  }

  std::size_t read_some(std::span<char> into) override {
    while (!damage_.corrupt && !damage_.cut_short) {
      const std::span<char> packed = input();
      if (packed.empty() && !in_frame_) break;
      ZSTD_inBuffer in{packed.data(), packed.size(), 0};
      ZSTD_outBuffer out{into.data(), into.size(), 0};
      const std::size_t status = ZSTD_decompressStream(context_.get(), &out, &in);
      if (ZSTD_getErrorCode(status) == ZSTD_error_memory_allocation) throw std::bad_alloc();
      consume(in.pos);
      damage_.corrupt = ZSTD_isError(status) != 0;
      in_frame_ = status != 0;
      if (out.pos > 0) return out.pos;
      damage_.cut_short = packed.empty() && in_frame_;
    }
    return 0;
  }

 private:
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
  bool in_frame_ = false;
};

}  // namespace

std::unique_ptr<Source> decode_zstd(std::unique_ptr<Source> packed) {
  return std::make_unique<ZstdDecoder>(std::move(packed));
}

}  // namespace hotstep
