
#include "output/text/text.h"

namespace hotstep {

void write_ranks(TextLayout& out, const Ranks& all) {
  out.paragraph({"Ranks: ", Tone::kStrong}, all.summary);
  out.gap();
  out.line({findings_heading(all.findings), Tone::kStrong});
  write_finding_list(out, all.findings, nullptr);
  Table ranks{"llrrrrr", {"Rank", "verdict", "wall", "a step", "device busy", "exposed comm.", "waiting"}};
  for (const Rank& one : first(all.ranks, out.rows(16, all.ranks.size()))) {
    std::vector<Nanos> steps;
    std::ranges::transform(one.steps, std::back_inserter(steps), &StepFigures::wall);
    ranks.rows.push_back({std::to_string(*one.rank), one.verdict, format_time(one.wall),
                          format_time(true_median(steps)), format_time(one.busy),
                          format_time(one.exposed_communication), format_time(one.waiting)});
  }
  out.table(ranks, all.ranks.size());
  Table collectives{"wwrrrr", {"Collective", "group", "matched", "transfer", "waiting", "mostly for rank"}};
  for (const MatchedCollective& one : first(all.collectives, out.rows(6, 100)))
    collectives.rows.push_back({one.name, one.group, format_count(one.count), format_time(one.transfer),
                                format_time(one.waiting), one.waiting > 0 ? std::to_string(one.last_rank) : ""});
  out.table(collectives, all.collectives.size());
  Table steps{"lrr", {"Step", "straggler", "lag"}};
  std::vector<Straggler> worst = all.stragglers;
  std::erase_if(worst, [](const Straggler& one) { return one.lag == 0; });
  std::ranges::stable_sort(worst, std::greater{}, &Straggler::lag);
  for (const Straggler& one : first(worst, out.rows(6, 200)))
    steps.rows.push_back({std::to_string(one.step), fmt::format("rank {}", one.rank), format_time(one.lag)});
  out.table(steps, worst.size());
  out.gap();
  for (const std::string& note : all.notes) out.paragraph("", {note, Tone::kFaint});
}

}  // namespace hotstep
