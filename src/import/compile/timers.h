// Reads what torch._dynamo.utils.compile_times() prints.
#pragma once

#include <string_view>

#include "model/compile_log.h"

namespace hotstep::compile {

class TimerReader {
 public:
  void take(std::string_view line);
  void finish(CompileProcess& process) const;

 private:
  std::map<std::string, std::vector<double>, std::less<>> rows_;
  bool is_open_ = false;
};

}  // namespace hotstep::compile
