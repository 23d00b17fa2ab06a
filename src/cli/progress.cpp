#include "cli/progress.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/units.h"
#include "io/system.h"
#include "io/write.h"

namespace hotstep::cli {
namespace {

constexpr std::chrono::milliseconds kFirstDelay{250};
constexpr std::chrono::milliseconds kUpdatePeriod{100};
constexpr std::uint64_t kBarWidth = 30;
constexpr std::string_view kWipeLine = "\r\x1b[K";

}  // namespace

ProgressBar::ProgressBar()
    : enabled_(is_terminal(Channel::kError)), next_update_(std::chrono::steady_clock::now() + kFirstDelay) {}

ProgressBar::~ProgressBar() {
  if (visible_) write_to_stderr(kWipeLine);
}

void ProgressBar::show(std::uint64_t done, std::uint64_t total) {
  if (!enabled_ || std::chrono::steady_clock::now() < next_update_) return;
  next_update_ = std::chrono::steady_clock::now() + kUpdatePeriod;
  visible_ = true;
  const std::string bar =
      total == 0 ? ""
                 : fmt::format("[{:<{}}] ", std::string(kBarWidth * std::min(done, total) / total, '#'), kBarWidth);
  write_to_stderr(fmt::format("{}reading {}{}", kWipeLine, bar, format_bytes(static_cast<std::int64_t>(done))));
}

}  // namespace hotstep::cli
