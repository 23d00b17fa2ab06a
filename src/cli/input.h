// What the commands that read a trace have in common.
#pragma once

#include <CLI/CLI.hpp>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "analysis/analysis.h"
#include "import/limits.h"
#include "import/notes.h"
#include "import/run_folder.h"
#include "io/source.h"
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
  PeakOverride peaks;
  bool strict = false;
  bool keep_log = false;  // Set by a command, not by a flag.

  void add_to(CLI::App& command);
};

// The paths on the command line, sorted by what they hold.
class Inputs {
 public:
  Inputs(const TraceFlags& flags, const OutputFlags& output);

  [[nodiscard]] const std::vector<Recording>& runs() const { return content_.runs; }
  [[nodiscard]] Notes take_notes() { return std::move(notes_); }
  // For a command that reads one trace: the newest.
  [[nodiscard]] const Recording& one_run();
  [[nodiscard]] const AnalysisOptions& options() const { return options_; }

  // With the names from its twin, where it has one.
  [[nodiscard]] Trace load(const Recording& run) const;
  // Prints the warnings, and writes the result.
  void finish(const std::vector<Warning>& warnings, const std::string& result) const;

 private:
  void add_file(const std::string& path);
  [[nodiscard]] Trace read(const std::string& path) const;

  const TraceFlags& flags_;
  const OutputFlags& output_;
  AnalysisOptions options_;
  FolderContent content_;
  Notes notes_;
  mutable std::map<std::string, std::unique_ptr<Source>> opened_;  // A pipe cannot be opened twice.
};

// Puts the path before the message of any Error from `work`.
void naming_failures(const std::string& path, const std::function<void()>& work);

}  // namespace hotstep::cli
