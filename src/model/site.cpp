#include "model/site.h"

#include <fmt/format.h>

#include "base/text.h"

namespace hotstep {

std::string describe(const SourceLine& site) {
  const std::string position = fmt::format("{}:{}", file_name(site.file), site.line);
  return site.function.empty() ? position : fmt::format("{} ({})", site.function, position);
}

}  // namespace hotstep
