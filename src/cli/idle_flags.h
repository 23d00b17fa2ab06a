// No flag is ignored in silence. One that has no effect on an input gets a remark, and the command goes on.
#pragma once

#include <CLI/CLI.hpp>

#include <set>

#include "compare/diff/diff.h"

namespace hotstep::cli {

class IdleFlags {
 public:
  explicit IdleFlags(const CLI::App& command) : command_(command) {}

  // If `are_idle`, remarks on those of `flags` that were given. The first reason for a flag counts.
  void note(bool are_idle, Words flags, std::string_view why);
  // For the flags that steer a report. A null one is a saved report.
  void note_on_reports(const std::vector<const Report*>& reports);
  void note_on_peaks(const std::vector<const Efficiency*>& measured);

  [[nodiscard]] std::vector<std::string> after(std::vector<std::string> remarks) const;

 private:
  const CLI::App& command_;
  std::set<std::string_view> noted_;
  std::vector<std::string> remarks_;
};

}  // namespace hotstep::cli
