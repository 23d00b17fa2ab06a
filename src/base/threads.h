#pragma once

#include <cstddef>
#include <functional>
#include <initializer_list>

namespace hotstep {

// Runs task(0) to task(count - 1) on up to `threads` threads, the caller's included, and rethrows the failure of
// the lowest-numbered task. Works with fewer threads when the system refuses to start more.
void parallel_for(std::size_t count, unsigned threads, const std::function<void(std::size_t)>& task);

void run_together(unsigned threads, std::initializer_list<std::function<void()>> tasks);

}  // namespace hotstep
