#include "compare/diff/finding_changes.h"

#include <fmt/format.h>

#include <set>

#include "base/units.h"
#include "compare/diff/absent_findings.h"
#include "compare/finding_key.h"
#include "compare/saved.h"

namespace hotstep {
namespace {

bool names_file(const ComparedRun& side, std::string_view path) {
  return std::ranges::any_of(std::string_view("\"/\\"), [&](char lead) {
    return contains(side.report, fmt::format("{}{}\"", lead, file_name(path)));
  });
}

// Of the breaks of one kind in one function, those whose source line is in both runs are paired first.
void put_shared_breaks_first(Findings& own, const Findings& others) {
  std::ranges::stable_partition(own, [&](const Finding& one) {
    return one.rule != "graph-break" || std::ranges::count(others, one.evidence, &Finding::evidence) > 0;
  });
}

}  // namespace

void compare_findings(const ComparedRun& before, const ComparedRun& after, Diff& diff) {
  const auto has_stacks = [](const ComparedRun& side) {
    return saved::at(side.report, {"trace", "recorded", "stacks"});
  };
  const bool with_place = has_stacks(before) == has_stacks(after);
  std::array<Findings, 2> findings{saved::findings_in(before.report), saved::findings_in(after.report)};
  // An old log gives a break no line, and words its reason in another way.
  const bool only_counts_breaks = std::ranges::any_of(findings, [](const Findings& own) {
    return std::ranges::any_of(own, [](const Finding& one) { return one.rule == "graph-break" && !one.site; });
  });
  const auto key = [&](Finding finding) {
    if (finding.rule == "graph-break" && only_counts_breaks) return std::string(finding.rule);
    // A file that one run lacks may be a renamed copy.
    if (finding.site && !(names_file(before, finding.site->file) && names_file(after, finding.site->file)))
      finding.site->file.clear();
    // Its reason is worded anew by each torch, and its fix names the kind.
    return key_of(finding, with_place) + (is_any(finding.rule, {"graph-break", "recompile"}) ? finding.fix : "");
  };
  std::array<std::multiset<std::string>, 2> keys;
  for (const std::size_t side : {0U, 1U}) {
    std::erase_if(findings.at(side), [](const Finding& one) { return one.severity == Severity::kInfo; });
    for (const Finding& one : findings.at(side)) keys.at(side).insert(key(one));
  }
  for (const std::size_t side : {0U, 1U}) put_shared_breaks_first(findings.at(side), findings.at(1 - side));
  std::size_t unknown = 0;
  for (const std::size_t side : {1U, 0U}) {
    const ComparedRun& own = side == 0 ? before : after;
    const ComparedRun& other = side == 0 ? after : before;
    std::multiset<std::string>& others = keys.at(1 - side);
    for (const Finding& one : findings.at(side)) {
      // Without stacks, one finding stands for the sites of several.
      if (with_place ? !others.extract(key(one)).empty() : others.contains(key(one))) {
        if (side == 1) diff.remaining.push_back(one);
      } else if (is_only_unreported(one, own, other)) {
        diff.remaining.push_back(one);
      } else if (could_have_shown(one, own, other) && (with_place || one.rule != "host-overhead")) {
        (side == 0 ? diff.fixed : diff.added).push_back(one);
      } else {
        ++unknown;
      }
    }
  }
  if (unknown > 0)
    diff.notes.push_back(fmt::format("{} left out, since only one of the inputs could show such a thing.",
                                     unknown == 1 ? "1 finding is" : counted(unknown, "finding") + " are"));
}

}  // namespace hotstep
