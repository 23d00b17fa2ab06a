#include <new>
#include <sstream>

#include "base/error.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/progress.h"
#include "io/write.h"

namespace hotstep::cli {
namespace {

constexpr int kUnusable = 2;

int fail(std::string_view message) {
  say(message);
  return kUnusable;
}

void run(std::vector<std::string> arguments) {
  CLI::App app("hotstep says why a PyTorch run is slow, at which line, and what a fix is worth.", "hotstep");
  app.set_version_flag("--version", "hotstep " HOTSTEP_VERSION);
  app.require_subcommand(1);
  app.footer("`hotstep trace.json.gz` is short for `hotstep report trace.json.gz`. Each command has its own --help.");
  add_report(app);
  add_table(app);
  add_whatif(app);
  add_diff(app);
  add_check(app);
  add_export(app);
  add_explain(app);
  add_python_commands(app);

  if (arguments.empty()) throw Error("name a trace, as in `hotstep trace.json.gz`; see `hotstep --help`");
  hand_over_if_python(arguments);
  const auto is_named = [&](const CLI::App* command) { return command->get_name() == arguments.front(); };
  if (app.get_subcommands(is_named).empty() && !is_any(arguments.front(), {"-h", "--help", "--version"})) {
    arguments.insert(arguments.begin(), "report");
  }
  try {
    app.parse(std::vector(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::Success& request) {
    std::ostringstream text;
    app.exit(request, text, text);
    write_result("", text.str());
  } catch (const CLI::ParseError& error) {
    throw Error(std::string(error.what()) + "; see `hotstep " + arguments.front() + " --help`");
  }
}

}  // namespace
}  // namespace hotstep::cli

int main(int argc, char** argv) {
  using hotstep::cli::fail;
  try {
    hotstep::cli::run({argv + 1, argv + argc});
    return 0;
  } catch (const hotstep::cli::OverLimit&) {
    return 1;
  } catch (const hotstep::Error& error) {
    return fail(error.what());
  } catch (const std::bad_alloc&) {
    return fail(
        "out of memory: the trace needs more than this process may use; raise its limit, or record fewer steps");
  } catch (const std::exception& error) {
    return fail(std::string("internal error, please report it: ") + error.what());
  }
}
