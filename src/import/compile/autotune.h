// Reads Inductor's AUTOTUNE tables, from torch 2.0 on.
#pragma once

#include <string_view>

#include "model/compile_log.h"
#include "model/warning.h"

namespace hotstep::compile {

// A template has a counter in its name, and a library's kernel has none.
[[nodiscard]] bool is_library_choice(std::string_view name);

class AutotuneReader {
 public:
  void take(std::string_view line);
  [[nodiscard]] std::vector<AutotuneTable> finish(std::vector<Warning>& warnings);

 private:
  void take_header(std::string_view rest);
  void take_rows(std::string_view line);
  void add_row(std::string_view name, double time, std::optional<double> pct);
  void take_footer(std::string_view rest);

  std::vector<AutotuneTable> tables_;
  bool is_open_ = false;
  bool has_footers_ = false;  // torch 2.0 prints none.
};

}  // namespace hotstep::compile
