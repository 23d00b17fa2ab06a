#include "cli/commands.h"
#include "io/system.h"

namespace hotstep::cli {

// The installer gives this helper the path of the interpreter that it installed for.
void hand_over_to_python(const std::vector<std::string>& arguments) { exec_sibling("hotstep-python", arguments); }

void add_run(CLI::App& app) { app.add_subcommand("run", "Record an unchanged Python script, and report on it"); }

}  // namespace hotstep::cli
