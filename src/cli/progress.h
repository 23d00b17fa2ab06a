#pragma once

#include <chrono>
#include <cstdint>

namespace hotstep::cli {

// Appears on standard error once a read has taken a while, only on a terminal, and is wiped at the end.
class ProgressBar {
 public:
  ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  // `total` is 0 when unknown.
  void show(std::uint64_t done, std::uint64_t total);

 private:
  bool enabled_;
  bool visible_ = false;
  std::chrono::steady_clock::time_point next_update_;
};

}  // namespace hotstep::cli
