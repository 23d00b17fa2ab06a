#include "cli/commands.h"
#include "cli/input.h"
#include "output/dossier.h"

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
    Inputs inputs(flags->trace, flags->output);
    Dossier dossier;
    for (const Recording& recording : inputs.runs()) {
      if (recording.trace.empty()) {
        dossier.add_run(recording);
        continue;
      }
      naming_failures(recording.trace, [&] {
        dossier.add_run(recording, inputs.load(recording), inputs.options(), flags->trace.project_steps);
      });
    }
    dossier.set_notes(inputs.take_notes());
    inputs.finish(dossier.warnings(),
                  flags->output.json ? dossier_json(dossier) : dossier_text(dossier, flags->output.text_options()));
  });
}

}  // namespace hotstep::cli
