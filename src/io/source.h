#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>

namespace hotstep {

// What a decoder met. A decoder ends its stream at damage instead of failing, so that what came before is kept.
struct StreamDamage {
  bool cut_short = false;
  bool corrupt = false;
};

class Source {
 public:
  Source() = default;
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  // Reads at least one byte, or returns 0 at the end.
  virtual std::size_t read_some(std::span<char> into) = 0;
  [[nodiscard]] virtual StreamDamage damage() const { return {}; }

  // Fills `into` unless the stream ends first, so that results never depend on how a pipe delivers its bytes.
  std::size_t read(std::span<char> into) {
    std::size_t filled = 0;
    while (filled < into.size()) {
      const std::size_t got = read_some(into.subspan(filled));
      if (got == 0) break;
      filled += got;
    }
    return filled;
  }

  std::string read_all(std::size_t at_most) {
    std::string bytes;
    std::size_t filled = 0;
    while (filled == bytes.size() && filled < at_most) {
      bytes.resize(std::min(at_most, std::max<std::size_t>(2 * filled, 1U << 16U)));
      filled += read(std::span(bytes).subspan(filled));
    }
    bytes.resize(filled);
    return bytes;
  }
};

class MemorySource final : public Source {
 public:
  explicit MemorySource(std::string_view bytes) : rest_(bytes) {}

  std::size_t read_some(std::span<char> into) override {
    const std::size_t count = rest_.copy(into.data(), into.size());
    rest_.remove_prefix(count);
    return count;
  }

 private:
  std::string_view rest_;
};

}  // namespace hotstep
