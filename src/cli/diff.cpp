#include "cli/flags.h"
#include "output/html/page.h"
#include "output/json/json.h"
#include "output/text/text.h"

namespace hotstep::cli {

void add_diff(CLI::App& app) {
  struct Flags {
    TraceFlags trace;
    OutputFlags output;
    std::string before;
    std::string after;
    bool markdown = false;
  };
  const auto flags = std::make_shared<Flags>();
  CLI::App& command = *app.add_subcommand("diff", "Say what changed between two runs, largest first");
  command.footer("Example: hotstep diff before.json.gz after.json.gz --markdown");
  command.add_option("BEFORE", flags->before, "A trace, a run folder, a pasted table, a compile log or a saved report")
      ->required()
      ->type_name("");
  command.add_option("AFTER", flags->after, "Another of the same kind")->required()->type_name("");
  flags->trace.add_to(command, false);
  flags->trace.add_as_recorded_to(command);
  flags->output.add_to(command);
  flags->output.add_html_to(command);
  command.add_flag("--markdown", flags->markdown, "Print Markdown, for a pull request")->excludes("--json");
  command.callback([flags, &command] {
    const OutputFlags& output = flags->output;
    if (flags->before == "-" && flags->after == "-") throw Error("only one of the two can be standard input");
    std::array<ComparedRun, 2> sides =
        read_compared_runs({flags->before, flags->after}, flags->trace.for_output(output));
    auto& [before, after] = sides;
    if (before.name == after.name) std::tie(before.name, after.name) = std::tie(flags->before, flags->after);
    const Diff diff = make_diff(before, after);
    const std::string text = flags->markdown ? diff_markdown(diff) : diff_text(diff, output.text_options());
    std::ranges::move(after.remarks, std::back_inserter(before.remarks));
    IdleFlags idle(command);
    idle.note_on_reports({before.live.get(), after.live.get()});
    idle.note(output.json, {"--verbose"}, "JSON is always in full");
    idle.note(flags->markdown, {"--verbose"}, "Markdown has one form");
    output.finish(diff.warnings, idle.after(before.remarks), output.json ? diff_json(diff, before, after) : text);
    if (!output.html.empty()) output.write_page(diff_html(diff, before, after));
  });
}

}  // namespace hotstep::cli
