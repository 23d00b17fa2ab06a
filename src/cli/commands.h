// Each adds one command, whose callback does the work and throws Error on failure.
#pragma once

#include <CLI/CLI.hpp>

namespace hotstep::cli {

// A check that ran, and has said what is over its limit.
class OverLimit : public std::exception {};

void add_report(CLI::App& app);
void add_table(CLI::App& app);
void add_whatif(CLI::App& app);
void add_diff(CLI::App& app);
void add_check(CLI::App& app);
void add_export(CLI::App& app);
void add_explain(CLI::App& app);
// Only lists them in the help: Python parses their arguments.
void add_python_commands(CLI::App& app);

// Does not return if the arguments need Python.
void hand_over_if_python(const std::vector<std::string>& arguments);

}  // namespace hotstep::cli
