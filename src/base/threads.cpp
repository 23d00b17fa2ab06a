#include "base/threads.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <thread>
#include <vector>

namespace hotstep {

void parallel_for(std::size_t count, unsigned threads, const std::function<void(std::size_t)>& task) {
  std::atomic<std::size_t> next = 0;
  std::vector<std::exception_ptr> failures(count);
  const auto work = [&] {
    for (std::size_t index = next++; index < count; index = next++) {
      try {
        task(index);
      } catch (...) {
        failures[index] = std::current_exception();
      }
    }
  };

  std::vector<std::thread> helpers;
  helpers.reserve(threads);
  while (helpers.size() + 1 < std::min<std::size_t>(threads, count)) {
    try {
      helpers.emplace_back(work);
    } catch (const std::exception&) {
      break;
    }
  }
  work();
  for (std::thread& helper : helpers) helper.join();
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

void run_together(unsigned threads, std::initializer_list<std::function<void()>> tasks) {
  parallel_for(tasks.size(), threads, [&](std::size_t index) { tasks.begin()[index](); });
}

}  // namespace hotstep
