// Each adds one command, whose callback does the work and throws Error on failure.
#pragma once

#include <CLI/CLI.hpp>

namespace hotstep::cli {

void add_report(CLI::App& app);
void add_whatif(CLI::App& app);
void add_explain(CLI::App& app);
// Only lists it in the help: Python parses its arguments.
void add_run(CLI::App& app);

[[noreturn]] void hand_over_to_python(const std::vector<std::string>& arguments);

}  // namespace hotstep::cli
