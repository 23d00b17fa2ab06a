#include "cli/flags.h"
#include "import/text/lines.h"
#include "io/unwrap.h"
#include "io/write.h"
#include "output/json/json.h"
#include "output/text/text.h"

namespace hotstep::cli {
namespace {

struct CheckFlags {
  TraceFlags trace;
  OutputFlags output;
  std::vector<std::string> most;
  std::string file;
  std::string baseline;
  std::string tolerance;
};

Limits limits_of(const CheckFlags& flags) {
  Limits limits;
  if (!flags.file.empty()) {
    naming_failures(flags.file, [&] {
      refuse_to_overwrite(flags.file, flags.output.file);
      limits.read_toml(unwrap(open_file(flags.file))->read_all(1U << 20U));
    });
  }
  for (const std::string& limit : flags.most) {
    const std::optional<std::string_view> value = text::after(limit, "=");
    if (!value) throw Error(fmt::format("--max '{}' must have the form METRIC=VALUE, as in syncs_in_loop=0", limit));
    limits.set(text::before(limit, "="), *value);
  }
  if (!flags.tolerance.empty()) limits.set_tolerance(flags.tolerance);
  if (limits.most.empty() && flags.baseline.empty())
    throw Error("there is nothing to check; pass --max, --limits or --baseline");
  return limits;
}

ComparedRun read_single_run(const std::vector<std::string>& paths, const InputOptions& options) {
  ComparedRun side = read_compared_run(paths, options);
  if (side.left_out_runs)
    throw Error(side.name + " holds several runs or cycles; pass the trace or the manifest of one");
  return side;
}

void run_check(const CheckFlags& flags, IdleFlags idle) {
  const Limits limits = limits_of(flags);
  const InputOptions options = flags.trace.for_output(flags.output);
  const ComparedRun input = read_single_run(options.paths, options);
  std::optional<ComparedRun> baseline;
  if (!flags.baseline.empty()) {
    baseline = read_single_run({flags.baseline}, options);
    baseline->name = "the baseline";
  }
  idle.note_on_reports({input.live.get(), baseline ? baseline->live.get() : nullptr});
  idle.note(true, {"--verbose"}, "a check is always in full");
  auto [checked, remarks] = check_limits(input.summary, baseline ? &baseline->summary : nullptr, limits);
  remarks.insert(remarks.begin(), input.remarks.begin(), input.remarks.end());
  std::vector<Warning> warnings = input.summary.warnings;
  if (baseline) {
    remarks.insert(remarks.end(), baseline->remarks.begin(), baseline->remarks.end());
    std::ranges::move(warnings_under_name(*baseline), std::back_inserter(warnings));
    std::ranges::move(warnings_on_pair(baseline->summary, input.summary), std::back_inserter(warnings));
  }
  flags.output.finish(
      warnings, idle.after(remarks),
      flags.output.json ? check_json(checked, warnings) : check_text(checked, flags.output.text_options()));
  if (!std::ranges::all_of(checked, &Checked::passes)) throw OverLimit();
}

}  // namespace

void add_check(CLI::App& app) {
  const auto flags = std::make_shared<CheckFlags>();
  CLI::App& command = *app.add_subcommand("check", "Exit with status 1 if a run is over a limit; a gate for CI");
  command.footer(
      fmt::format("Metrics: {}\nExample: hotstep check trace.json.gz --max syncs_in_loop=0 --max step_us=250ms",
                  listed(all_metrics(), &Metric::name)));
  command.add_option("--max", flags->most, "A limit; repeatable")->type_name("METRIC=VALUE")->allow_extra_args(false);
  command.add_option("--limits", flags->file, "Limits from a TOML file")->type_name("FILE");
  CLI::Option* const baseline =
      command.add_option("--baseline", flags->baseline, "An earlier run, or its saved `report --json`")
          ->type_name("PATH");
  command.add_option("--tolerance", flags->tolerance, "Against the baseline, in percent (default: 5)")
      ->type_name("PCT")
      ->needs(baseline);
  flags->trace.add_to(command);
  flags->output.add_to(command);
  command.callback([flags, &command] { run_check(*flags, IdleFlags(command)); });
}

}  // namespace hotstep::cli
