#include "cli/flags.h"
#include "output/json/json.h"
#include "output/text/text.h"

namespace hotstep::cli {

void add_whatif(CLI::App& app) {
  struct Flags {
    TraceFlags trace;
    OutputFlags output;
    replay::Edits edits;
  };
  const auto flags = std::make_shared<Flags>();
  CLI::App& command = *app.add_subcommand("whatif", "Predict the wall time after a change, by replaying the run");
  command.footer(
      "TEXT is a case-sensitive part of a name, or one of @steps, @run and @cold-start. Edits repeat and combine.\n"
      "Example: hotstep whatif trace.json.gz --drop-sync index_for_timestep --device-speedup attention=2");
  for (const replay::EditKind& kind : replay::all_edit_kinds()) {
    const auto take = [flags, flag = kind.flag](const std::vector<std::string>& values) {
      for (const std::string& value : values) flags->edits.push_back(replay::parse_edit(flag, value));
    };
    command.add_option_function<std::vector<std::string>>(kind.flag, take, kind.help)
        ->type_name(kind.value)
        ->allow_extra_args(false);
  }
  flags->trace.add_to(command);
  flags->trace.add_as_recorded_to(command);
  flags->output.add_to(command);
  command.callback([flags, &command] {
    Inputs inputs(flags->trace.for_output(flags->output));
    const Recording& run = inputs.one_run();
    std::vector<Warning> warnings;
    std::string result;
    naming_failures(run.trace, [&] {
      const Trace trace = inputs.load(run);
      const ReportOptions options = report_options_for(run, flags->trace.report);
      const Baseline baseline(trace, inputs.options_for(run), options);
      const WhatIf whatif = make_whatif(baseline, flags->edits, options.steps);
      result = flags->output.json ? whatif_json(whatif) : whatif_text(whatif, flags->output.text_options());
      warnings = trace.warnings;
    });
    IdleFlags idle(command);
    idle.note(true, {"--phase", "--peak-tflops", "--peak-tbps"}, "a prediction does not depend on it");
    idle.note(flags->output.json, {"--verbose"}, "JSON is always in full");
    flags->output.finish(warnings, idle.after(inputs.remarks()), result);
  });
}

}  // namespace hotstep::cli
