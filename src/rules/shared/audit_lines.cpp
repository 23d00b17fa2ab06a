#include "rules/shared/audit_lines.h"

#include "rules/shared/copies.h"
#include "rules/shared/sync_fixes.h"

namespace hotstep {
namespace {

void advise(AuditedLine& line) {
  const AuditedCall& call = line.first();
  line.pattern = call.tags.has(Tag::kStepLookup) ? SyncPattern::kStepLookup : call.pattern;
  if (line.pattern == SyncPattern::kUpload && line.constant_count == line.count) line.pattern = SyncPattern::kConstant;
  const bool is_cache = call.direction == "to-host" && call.tags.has(Tag::kCacheDecision);
  line.by_design = call.offloading || is_cache;
  line.fix = fix_for(line.pattern);
  if (line.by_design) line.fix = call.offloading ? kOffloadingFix : kCacheFix;
}

std::vector<AuditedLine> lines_of(const Audit& audit, bool blocking) {
  std::vector<AuditedLine> lines;
  std::map<std::tuple<std::optional<SourceLine>, bool>, std::size_t> index;
  for (const AuditedCall& call : audit.calls) {
    if (call.blocks != blocking) continue;
    const auto [entry, is_new] = index.try_emplace({call.site, call.in_loop}, lines.size());
    AuditedLine& line = is_new ? lines.emplace_back() : lines[entry->second];
    line.calls.push_back(&call);
    line.count += call.count;
    for (const auto [count, bytes] : call.repeats) {
      if (!call.in_loop || call.offloading || call.steps < 2 || count < call.steps) continue;
      line.constant_count += count;
      line.constant_bytes_a_step +=
          bytes * static_cast<std::int64_t>(std::min<std::uint64_t>(count / call.steps, 1U << 16U));
    }
  }
  std::ranges::for_each(lines, advise);
  std::ranges::stable_sort(lines, std::greater{},
                           [](const AuditedLine& line) { return std::pair(line.first().in_loop, line.count); });
  return lines;
}

}  // namespace

std::optional<double> per_step(const AuditedCall& call, std::uint64_t count) {
  if (!call.in_loop || call.steps == 0) return std::nullopt;
  return static_cast<double>(count) / static_cast<double>(call.steps);
}

AuditedLines group_by_line(const Audit& audit) { return {lines_of(audit, true), lines_of(audit, false)}; }

Finding finding_on(const AuditedLine& line) {
  const AuditedCall& first = line.first();
  std::vector<std::string_view> ops;
  for (const AuditedCall* call : line.calls) add_operator(ops, call->op);
  std::string evidence = counted(line.count, first.blocks ? "wait" : "upload");
  if (first.in_loop) evidence += " in " + counted(first.steps, "step");
  evidence += first.source.empty() ? "." : fmt::format(", at `{}`.", shorten(first.source, 160));
  if (line.constant_count > 0) {
    evidence +=
        fmt::format(" It uploads the same constant in every step ({}).", format_bytes(line.constant_bytes_a_step));
  }
  const bool compiled = first.blocks && std::ranges::any_of(line.calls, &AuditedCall::compiled);
  if (compiled) evidence += " It is inside compiled code, and likely to break the graph.";
  const bool in_every_step = first.in_loop && first.blocks && line.count >= first.steps;
  return {.cause = fmt::to_string(fmt::join(ops, " ")),
          .title = fmt::format("{} by {}{}", first.blocks ? "Sync" : "The same upload in every step,",
                               fmt::join(ops, " and "), first.site ? " in " + describe(*first.site) : ""),
          .site = first.site,
          .is_timed = false,
          .evidence = evidence,
          .fix = std::string(line.fix),
          .unpriced = "an audit measures no time",
          .by_design = line.by_design,
          .severity = (in_every_step || compiled) && !line.by_design ? Severity::kMedium : Severity::kLow};
}

}  // namespace hotstep
