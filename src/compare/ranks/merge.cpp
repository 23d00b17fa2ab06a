#include "compare/ranks/merge.h"

#include "import/mixed_runs.h"

namespace hotstep {
namespace {

constexpr Nanos kWidestClockError = 600 * kSecond;  // No cluster's clocks are this far apart.

// Where the times cannot tell, the smaller job is the newer: a larger one would have written over its files.
void drop_earlier_jobs(std::vector<Rank>& read, Ranks& all) {
  const Rank* newest = nullptr;
  const auto recency = [](const Rank& one) { return std::pair(one.epoch, -one.world_size.value_or(0)); };
  for (const Rank& one : read) {
    if (one.world_size > 0 && (newest == nullptr || recency(one) > recency(*newest))) newest = &one;
  }
  if (newest == nullptr) return;
  const std::int64_t world = newest->world_size.value_or(0);
  std::erase_if(read, [&](const Rank& one) {
    if (one.world_size <= 0 || one.world_size == world) return false;
    all.of_other_jobs.push_back(one.path);
    return true;
  });
  if (!all.of_other_jobs.empty()) all.warnings.push_back(mixed_runs(world, all.of_other_jobs));
}

// A file into which the ranks were merged can carry the metadata of one of them.
void drop_merged_copies(std::vector<Rank>& read, Ranks& all) {
  const auto is_merged = [](const Rank& one) {
    return std::ranges::count(one.summary.warnings, kMergedRanks, &Warning::code) > 0;
  };
  if (std::ranges::all_of(read, is_merged)) return;
  for (const Rank& one : read) {
    if (is_merged(one)) all.left_out.push_back(one.path);
  }
  std::erase_if(read, is_merged);
}

// Of several cycles, it takes the latest that every rank reached.
void choose_traces(std::vector<Rank> read, Ranks& all) {
  const bool any_ranked = std::ranges::any_of(read, [](const Rank& one) { return one.rank.has_value(); });
  std::map<std::optional<std::int64_t>, std::vector<Rank*>> cycles;
  for (Rank& one : read) {
    if (any_ranked && !one.rank) all.left_out.push_back(one.path);
    if (!any_ranked || one.rank) cycles[one.rank].push_back(&one);
  }
  Nanos latest = kForever;
  for (const auto& [rank, own] : cycles) latest = std::min(latest, std::ranges::max(own, {}, &Rank::epoch)->epoch);
  for (const auto& [rank, own] : cycles) {
    Rank* const chosen = std::ranges::min(own, {}, [&](const Rank* one) { return std::abs(one->epoch - latest); });
    for (const Rank* other : own) {
      if (other != chosen) all.left_out.push_back(other->path);
    }
    all.ranks.push_back(std::move(*chosen));
  }
}

void note_gaps(Ranks& all) {
  std::vector<std::int64_t> present;
  std::int64_t world = 0;
  for (const Rank& one : all.ranks) {
    present.push_back(*one.rank);
    world = std::max(world, one.world_size.value_or(0));
  }
  if (const std::optional<Warning> missing = missing_ranks(present, world)) all.warnings.push_back(*missing);
  const auto [early, late] = std::ranges::minmax_element(all.ranks, {}, &Rank::epoch);
  if (const Nanos apart = late->epoch - early->epoch - early->wall; apart > kWidestClockError)
    all.warnings.push_back({"ranks-apart", fmt::format("rank {} was recorded {} after rank {}, perhaps in another run.",
                                                       *late->rank, format_time(apart), *early->rank)});
  std::map<std::string, std::pair<Warning, std::vector<std::int64_t>>> by_code;
  for (const Rank& one : all.ranks) {
    for (const Warning& warning : one.summary.warnings) {
      auto& [worst, ranks] = by_code.try_emplace(warning.code, warning, 0).first->second;
      if (warning.count > worst.count) worst = warning;
      ranks.push_back(*one.rank);
    }
  }
  for (auto& [code, entry] : by_code) {
    entry.first.message = fmt::format("rank {}{}: {}", ranges_of(entry.second),
                                      entry.second.size() > 1 ? ", on the worst of them" : "", entry.first.message);
    all.warnings.push_back(entry.first);
  }
}

void merge_findings(Ranks& all) {
  std::map<std::pair<std::string, std::optional<SourceLine>>, std::size_t> index;
  const auto worth = [](const Finding& one) { return std::pair(one.worth().value_or(0), one.observed); };
  for (const Rank& rank : all.ranks) {
    for (Finding finding : rank.summary.findings) {
      const auto [entry, is_new] = index.try_emplace({finding.key(), finding.site}, all.findings.size());
      Finding& merged = is_new ? all.findings.emplace_back(finding) : all.findings[entry->second];
      std::vector<std::int64_t> ranks = merged.ranks;
      std::erase(ranks, *rank.rank);
      const bool leads = is_new || worth(finding) > worth(merged) || merged.ranks.front() == *rank.rank;
      ranks.insert(leads ? ranks.begin() : ranks.end(), *rank.rank);
      if (worth(finding) > worth(merged)) merged = std::move(finding);
      merged.ranks = std::move(ranks);
    }
  }
  for (Finding& finding : all.findings) {
    finding.evidence += finding.ranks.size() == 1 ? fmt::format(" On rank {} alone.", finding.ranks.front())
                                                  : fmt::format(" On ranks {}; the figures are rank {}'s.",
                                                                ranges_of(finding.ranks), finding.ranks.front());
  }
  sort_findings(all.findings);
}

std::string summary_of(const Ranks& all) {
  const std::string text = counted(all.ranks.size(), "rank");
  std::map<std::int64_t, std::pair<Nanos, std::size_t>> lags;
  for (const Straggler& one : all.stragglers)
    lags[one.rank] = {lags[one.rank].first + one.lag, lags[one.rank].second + 1};
  if (lags.empty()) return text + "; no steps could be compared.";
  if (!all.unmatched_ranks.empty())
    return fmt::format("{}; the straggler is not known, since no collective of rank {} could be matched.", text,
                       ranges_of(all.unmatched_ranks));
  const auto [rank, lag] = *std::ranges::max_element(lags, {}, [](const auto& one) { return one.second; });
  const double share = percent(lag.first, std::ranges::max_element(all.ranks, {}, &Rank::wall)->wall);
  if (share < kNoticeablePct) return text + "; none lags by 2% of the run.";
  return fmt::format("{}; rank {} is last in {} of {}, by {} in all ({} of the run).", text, rank, lag.second,
                     counted(all.stragglers.size(), "step"), format_time(lag.first), format_percent(share));
}

}  // namespace

std::string ranges_of(std::vector<std::int64_t> numbers) {
  std::ranges::sort(numbers);
  std::string text;
  for (std::size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) ++last;
    text += fmt::format("{}{}{}", text.empty() ? "" : ", ", numbers[first],
                        last > first ? fmt::format("-{}", numbers[last]) : "");
  }
  return text;
}

std::optional<Warning> missing_ranks(const std::vector<std::int64_t>& present, std::int64_t world_size) {
  constexpr std::int64_t kLargestWorld = 1 << 20;
  std::vector<std::int64_t> missing;
  for (std::int64_t rank = 0; rank < kLargestWorld && (rank < world_size || rank < present.back()); ++rank) {
    if (!std::ranges::binary_search(present, rank)) missing.push_back(rank);
  }
  if (missing.empty()) return std::nullopt;
  return Warning{"missing-ranks",
                 fmt::format("there is no trace of {} {}. The true straggler may be among them, and a "
                             "transfer may hold the wait for it.",
                             missing.size() == 1 ? "rank" : "ranks", ranges_of(missing)),
                 false, missing.size()};
}

Ranks merge_ranks(std::vector<Rank> read) {
  Ranks all;
  for (const Rank& one : read) {
    if (!one.error.empty())
      all.warnings.push_back({"unreadable-rank", fmt::format("{} is left out: {}.", file_name(one.path), one.error)});
  }
  std::erase_if(read, [](const Rank& one) { return !one.error.empty(); });
  drop_merged_copies(read, all);
  drop_earlier_jobs(read, all);
  choose_traces(std::move(read), all);
  if (all.ranks.size() < 2) return all;
  note_gaps(all);
  match_collectives(all);
  merge_findings(all);
  all.summary = summary_of(all);
  all.notes.emplace_back("A saving is one rank's. The run gains it only if no other rank then holds the rest up.");
  return all;
}

}  // namespace hotstep
