#include "import/mixed_runs.h"

#include <fmt/format.h>

#include "base/some_of.h"
#include "base/text.h"

namespace hotstep {

Warning mixed_runs(std::int64_t newest_world, const std::vector<std::string>& left_out) {
  constexpr std::size_t kMostNamed = 16;
  std::vector<std::string> names;
  names.reserve(left_out.size());
  for (const std::string& path : left_out) names.emplace_back(file_name(path));
  return {"mixed-runs",
          fmt::format("the world sizes disagree, so only the newest job is read, whose world size is {}. Left out: {}.",
                      newest_world, some_of(names, kMostNamed)),
          false, left_out.size()};
}

}  // namespace hotstep
