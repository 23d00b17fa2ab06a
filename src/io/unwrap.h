#pragma once

#include <memory>
#include <string>

#include "io/source.h"

namespace hotstep {

// A source whose first bytes can be looked at before they are read.
class PeekableSource final : public Source {
 public:
  static constexpr std::size_t kHeadBytes = 16 << 10;

  explicit PeekableSource(std::unique_ptr<Source> inner);

  [[nodiscard]] std::string_view head() const { return std::string_view(head_).substr(served_); }
  void skip(std::size_t bytes) { served_ += bytes; }

  std::size_t read_some(std::span<char> into) override;
  [[nodiscard]] StreamDamage damage() const override { return inner_->damage(); }

 private:
  std::unique_ptr<Source> inner_;
  std::string head_;
  std::size_t served_ = 0;
};

// Takes off compression, UTF-16 and a byte order mark, going by content alone.
[[nodiscard]] std::unique_ptr<PeekableSource> unwrap(std::unique_ptr<Source> raw);

}  // namespace hotstep
