// Reads what torch._dynamo.utils.compile_times() prints.
#pragma once

#include <string_view>

#include "model/compile_log.h"
#include "model/warning.h"

namespace hotstep::compile {

class TimerReader {
 public:
  void take(std::string_view line);
  void finish(CompileProcess& process, std::vector<Warning>& warnings) const;

 private:
  std::map<std::string, std::vector<double>, std::less<>> rows_;
  bool is_open_ = false;
};

}  // namespace hotstep::compile
