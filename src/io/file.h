#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "io/source.h"

namespace hotstep {

// Called as a file is read, from any thread but never from two at once. `total` is 0 for a pipe.
using ReadProgress = std::function<void(std::uint64_t done, std::uint64_t total)>;

// `path` is a file, a pipe, or "-" for standard input.
[[nodiscard]] std::unique_ptr<Source> open_file(const std::string& path, ReadProgress progress = {});

}  // namespace hotstep
