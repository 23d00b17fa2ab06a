// What the commands that read a trace have in common.
#pragma once

#include <CLI/CLI.hpp>
#include <functional>
#include <string>
#include <vector>

#include "analysis/analysis.h"
#include "import/limits.h"
#include "output/page.h"

namespace hotstep::cli {

struct OutputFlags {
  bool json = false;
  bool verbose = false;
  std::string file;

  void add_to(CLI::App& command);
  [[nodiscard]] TextOptions text_options() const;
};

struct TraceFlags {
  std::vector<std::string> paths;
  std::string step_marker;
  std::vector<std::string> phases;
  std::int64_t project_steps = 0;
  unsigned threads = 0;
  std::uint64_t max_memory_mib = kDefaultMaxMemoryMib;
  bool strict = false;

  void add_to(CLI::App& command);
};

using Render = std::function<std::string(const Analysis& analysis, const std::string& input_name, unsigned threads)>;

// Reads and analyses the trace, prints its warnings, and writes what `render` makes of it.
void run_on_trace(const TraceFlags& flags, const OutputFlags& output, const Render& render);

}  // namespace hotstep::cli
