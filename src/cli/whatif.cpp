#include "report/whatif.h"

#include "cli/commands.h"
#include "cli/flags.h"
#include "output/json/json.h"
#include "output/text/text.h"

namespace hotstep::cli {

void add_whatif(CLI::App& app) {
  using Kind = replay::Edit::Kind;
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
  const auto add_edit = [&](Kind kind, const char* value_name, const char* help) {
    const auto take = [flags, kind](const std::vector<std::string>& values) {
      for (const std::string& value : values) flags->edits.push_back(replay::parse_edit(kind, value));
    };
    command.add_option_function<std::vector<std::string>>(std::string(replay::flag_of(kind)), take, help)
        ->type_name(value_name)
        ->allow_extra_args(false);
  };
  add_edit(Kind::kDropSync, "TEXT", "Host waits inside a matching span no longer wait");
  add_edit(Kind::kDropSyncId, "ID", "The same for one row of the report's syncs");
  add_edit(Kind::kHostSpeedup, "TEXT=F", "Host work inside a matching span is F times faster; inf removes it");
  add_edit(Kind::kDropHostId, "ID", "Remove the host work of one finding, where no name selects it alone");
  add_edit(Kind::kDeviceSpeedup, "TEXT=F",
           "Device work that matches, or is launched in a matching span, is F times faster");
  add_edit(Kind::kDeviceSpeedupId, "ID=F", "The same for one row of `table --efficiency`");
  add_edit(Kind::kPinCopyId, "ID=GBPS", "One finding's pageable copies use pinned memory, at this many GB/s");
  add_edit(Kind::kGraph, "TEXT", "Each matching span launches its device work as one graph");
  flags->trace.add_to(command);
  flags->trace.add_as_recorded_to(command);
  flags->output.add_to(command);
  command.callback([flags] {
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
    flags->output.finish(warnings, inputs.remarks(), result);
  });
}

}  // namespace hotstep::cli
