#include "rules/report.h"

#include "cli/commands.h"
#include "cli/input.h"
#include "output/json.h"
#include "output/text.h"

namespace hotstep::cli {

void add_report(CLI::App& app) {
  struct Flags {
    TraceFlags trace;
    OutputFlags output;
  };
  const auto flags = std::make_shared<Flags>();
  CLI::App& command = *app.add_subcommand("report", "Say why a run is slow (the default command)");
  command.footer("Example: hotstep trace.json.gz --verbose");
  flags->trace.add_to(command);
  flags->output.add_to(command);
  command.callback([flags] {
    run_on_trace(
        flags->trace, flags->output, [&](const Analysis& analysis, const std::string& input, unsigned threads) {
          const Report report = make_report(analysis, {threads, flags->trace.project_steps});
          return flags->output.json ? report_json(report) : report_text(report, input, flags->output.text_options());
        });
  });
}

}  // namespace hotstep::cli
