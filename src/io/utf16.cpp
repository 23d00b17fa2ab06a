#include "base/text.h"
#include "io/decoders.h"

namespace hotstep {
namespace {

class Utf16Decoder final : public Decoder {
 public:
  Utf16Decoder(std::unique_ptr<Source> wide, bool big_endian) : Decoder(std::move(wide)), big_endian_(big_endian) {}

  std::size_t read_some(std::span<char> into) override {
    while (served_ == text_.size()) {
      if (!convert_block()) return 0;
    }
    const std::size_t count = text_.copy(into.data(), into.size(), served_);
    served_ += count;
    return count;
  }

 private:
  // Blocks have an even size, so only the last one can end in half a unit.
  bool convert_block() {
    const std::span<char> bytes = input();
    text_.clear();
    served_ = 0;
    for (std::size_t at = 0; at + 1 < bytes.size(); at += 2) {
      const char32_t first = static_cast<unsigned char>(bytes[at]);
      const char32_t second = static_cast<unsigned char>(bytes[at + 1]);
      add_unit(big_endian_ ? first << 8 | second : second << 8 | first);
    }
    consume(bytes.size());
    return !bytes.empty();
  }

  void add_unit(char32_t unit) {
    if (high_ != 0 && is_low_surrogate(unit)) {
      unit = join_surrogates(high_, unit);
    } else if (high_ != 0) {
      append_utf8(text_, kReplacementCharacter);
    }
    high_ = is_high_surrogate(unit) ? unit : 0;
    if (high_ == 0) append_utf8(text_, unit);
  }

  bool big_endian_;
  char32_t high_ = 0;
  std::string text_;
  std::size_t served_ = 0;
};

}  // namespace

std::unique_ptr<Source> decode_utf16(std::unique_ptr<Source> wide, bool big_endian) {
  return std::make_unique<Utf16Decoder>(std::move(wide), big_endian);
}

}  // namespace hotstep
