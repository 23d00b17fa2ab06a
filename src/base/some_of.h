#pragma once

#include <string>
#include <vector>

namespace hotstep {

// "a, b and 3 more"
[[nodiscard]] inline std::string some_of(const std::vector<std::string>& names, std::size_t most = 5) {
  std::string list;
  for (std::size_t at = 0; at < names.size() && at < most; ++at) list.append(at == 0 ? "" : ", ").append(names[at]);
  if (names.size() > most) list += " and " + std::to_string(names.size() - most) + " more";
  return list;
}

}  // namespace hotstep
