#pragma once

#include <stdexcept>

namespace hotstep {

// Bad usage or unusable input. The message is one line that names the cause and, where there is one, the remedy.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace hotstep
