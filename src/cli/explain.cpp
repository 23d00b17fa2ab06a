#include "cli/flags.h"
#include "output/json/json.h"
#include "output/text/text.h"

namespace hotstep::cli {
namespace {

std::span<const Rule* const> rules_named(const std::string& id) {
  const std::span<const Rule* const> rules = all_rules();
  if (id.empty()) return rules;
  if (const auto found = std::ranges::find(rules, id, &Rule::id); found != rules.end()) return {found, 1};
  throw Error(fmt::format("there is no rule '{}'; the rules are {}", id, listed(rules, &Rule::id)));
}

}  // namespace

void add_explain(CLI::App& app) {
  struct Flags {
    std::string rule;
    OutputFlags output;
  };
  const auto flags = std::make_shared<Flags>();
  CLI::App& command = *app.add_subcommand("explain", "Say what a rule detects, why that costs, and how to fix it");
  command.footer("Example: hotstep explain sync-in-loop");
  command.add_option("RULE", flags->rule, "A rule's id; without one, all are listed")->type_name("");
  flags->output.add_to(command);
  command.callback([flags, &command] {
    const std::span<const Rule* const> rules = rules_named(flags->rule);
    IdleFlags idle(command);
    idle.note(flags->output.json || rules.size() == 1, {"--verbose"}, "this is in full already");
    flags->output.finish({}, idle.after({}),
                         flags->output.json ? rules_json(rules) : rules_text(rules, flags->output.text_options()));
  });
}

}  // namespace hotstep::cli
