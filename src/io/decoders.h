// Sources that decode another source.
#pragma once

#include <memory>
#include <vector>

#include "io/source.h"

namespace hotstep {

[[nodiscard]] std::unique_ptr<Source> decode_gzip(std::unique_ptr<Source> packed);
[[nodiscard]] std::unique_ptr<Source> decode_zstd(std::unique_ptr<Source> packed);
[[nodiscard]] std::unique_ptr<Source> decode_utf16(std::unique_ptr<Source> wide, bool big_endian);

class Decoder : public Source {
 public:
  explicit Decoder(std::unique_ptr<Source> inner) : inner_(std::move(inner)), buffer_(std::size_t{128} << 10) {}

  [[nodiscard]] StreamDamage damage() const override {
    const StreamDamage below = inner_->damage();
    return {below.cut_short || damage_.cut_short, below.corrupt || damage_.corrupt};
  }

 protected:
  // The bytes not yet consumed; empty only at the end of the inner source.
  std::span<char> input() {
    if (input_.empty()) input_ = std::span(buffer_).first(inner_->read(buffer_));
    return input_;
  }
  void consume(std::size_t bytes) { input_ = input_.subspan(bytes); }

  StreamDamage damage_;

 private:
  std::unique_ptr<Source> inner_;
  std::vector<char> buffer_;
  std::span<char> input_;
};

}  // namespace hotstep
