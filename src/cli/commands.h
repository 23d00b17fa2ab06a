// Each adds one command, whose callback does the work and throws Error on failure.
#pragma once

#include <CLI/CLI.hpp>

namespace hotstep::cli {

void add_report(CLI::App& app);
void add_whatif(CLI::App& app);
void add_explain(CLI::App& app);

}  // namespace hotstep::cli
