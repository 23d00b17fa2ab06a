// What the command writes to standard error as it goes.
#pragma once

#include <cstdint>
#include <string_view>

namespace hotstep::cli {

// A bar appears once reading has taken a while, and only on a terminal. `total` is 0 when unknown.
void show_progress(std::uint64_t done, std::uint64_t total);
void end_progress();

void say(std::string_view message);

}  // namespace hotstep::cli
