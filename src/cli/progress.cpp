#include "cli/progress.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/text.h"
#include "base/units.h"
#include "io/system.h"
#include "io/write.h"

namespace hotstep::cli {
namespace {

constexpr std::chrono::milliseconds kFirstDelay{250};
constexpr std::chrono::milliseconds kUpdatePeriod{100};
constexpr std::uint64_t kBarWidth = 30;
constexpr std::string_view kWipeLine = "\r\x1b[K";

struct Bar {
  bool enabled = is_terminal(Channel::kError);
  bool visible = false;
  std::chrono::steady_clock::time_point next_update = std::chrono::steady_clock::now() + kFirstDelay;
};

Bar& the_bar() {
  static Bar bar;
  return bar;
}

}  // namespace

void show_progress(std::uint64_t done, std::uint64_t total) {
  Bar& state = the_bar();
  if (!state.enabled || std::chrono::steady_clock::now() < state.next_update) return;
  state.next_update = std::chrono::steady_clock::now() + kUpdatePeriod;
  state.visible = true;
  const std::string bar =
      total == 0 ? ""
                 : fmt::format("[{:<{}}] ", std::string(kBarWidth * std::min(done, total) / total, '#'), kBarWidth);
  write_to_stderr(fmt::format("{}reading {}{}", kWipeLine, bar, format_bytes(static_cast<std::int64_t>(done))));
}

void end_progress() {
  if (std::exchange(the_bar().visible, false)) write_to_stderr(kWipeLine);
}

void say(std::string_view message) {
  end_progress();
  write_to_stderr("hotstep: " + printable(message) + "\n");
}

}  // namespace hotstep::cli
