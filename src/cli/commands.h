// The commands. Each throws Error on failure.
#pragma once

#include "base/error.h"
#include "driver/inputs.h"

namespace hotstep::cli {

// A check that ran, and has said what is over its limit.
class OverLimit : public std::exception {};

void run(std::vector<std::string> arguments);

// The library takes the commands' own flags through these two, which print nothing.
struct ReportRequest {
  InputOptions input;
  bool json = false;
  bool verbose = false;
  std::string html;
};
[[nodiscard]] ReportRequest parse_report_flags(const std::vector<std::string>& flags, std::vector<std::string> paths);
[[nodiscard]] std::string table_for(const std::vector<std::string>& flags, std::vector<std::string> paths);

}  // namespace hotstep::cli
