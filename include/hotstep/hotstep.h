// hotstep as a library: find_package(hotstep), and link hotstep::hotstep. This header is its whole interface.
#pragma once

#include <string>
#include <vector>

namespace hotstep {

// Each reads what `hotstep report` can, and returns what it would print. Bad input throws std::runtime_error.
[[gnu::visibility("default")]] std::string report_text(const std::vector<std::string>& paths);
[[gnu::visibility("default")]] std::string report_json(const std::vector<std::string>& paths);
[[gnu::visibility("default")]] std::string report_html(const std::vector<std::string>& paths);

}  // namespace hotstep
