#pragma once

#include <cstdlib>
#include <string>

#include "base/text.h"

inline void require(bool holds) {
  if (!holds) std::abort();
}

inline void require_printable(std::string text) {
  std::erase(text, '\n');
  require(hotstep::printable(text) == text);
}
