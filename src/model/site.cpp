#include "model/site.h"

#include <fmt/format.h>

#include "base/text.h"

namespace hotstep {

bool is_in_standard_library(std::string_view file) {
  return contains_any(file, {"/lib/python3", "/lib64/python3", "/Lib/"}) && !contains(file, "-packages/");
}

std::string describe(const SourceLine& site) {
  const std::string position = fmt::format("{}:{}", file_name(site.file), site.line);
  return site.function.empty() ? position : fmt::format("{} ({})", site.function, position);
}

}  // namespace hotstep
