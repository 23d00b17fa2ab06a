// The commands that need Python.
#include <array>

#include "cli/commands.h"
#include "io/system.h"

namespace hotstep::cli {
namespace {

struct PythonCommand {
  const char* name;
  const char* job;
};

constexpr std::array kCommands{
    PythonCommand{"run", "Record an unchanged Python script, and report on it"},
    PythonCommand{"pipeline", "Profile or benchmark a diffusers pipeline, eager or compiled"},
    PythonCommand{"audit", "Find every host-device sync by exact line, with no GPU"},
    PythonCommand{"sql", "Run a DuckDB query on a trace's tables"},
    PythonCommand{"demo", "Try it on a tiny pipeline, with no download and no GPU"},
};

}  // namespace

void add_python_commands(CLI::App& app) {
  for (const PythonCommand& command : kCommands) app.add_subcommand(command.name, command.job);
}

void hand_over_if_python(const std::vector<std::string>& arguments) {
  for (const PythonCommand& command : kCommands) {
    // The installer gives this helper the path of the interpreter that it installed for.
    if (arguments.front() == command.name) exec_sibling("hotstep-python", arguments);
  }
}

}  // namespace hotstep::cli
