#include "compare/ranks/merge.h"

namespace hotstep {
namespace {

constexpr std::size_t kPartsForEachMiss = 10;  // Clocks and counts may be off by a tenth.

using Sequence = std::vector<const Collective*>;

// A collective ends at about the same moment on every rank.
bool end_together(const Collective& a, const Collective& b, Nanos offset) {
  return std::abs(b.end - a.end - offset) <=
         std::max(kMillisecond, std::min(a.length(), b.length()) / Nanos{kPartsForEachMiss});
}

// On a busy host the ends can be far apart, but every rank is inside a collective at some one moment.
bool run_together(const Collective* a, const Collective* b) { return a->start < b->end && b->start < a->end; }

// For each of `first`, its twin in `second` or null. The order decides, unless a trace has lost some or begins at
// another one: that shows in ends that do not keep a steady distance, and then the clock decides.
Sequence twins_in(const Sequence& first, const Sequence& second) {
  if (std::ranges::equal(first, second, run_together)) return second;
  Sequence by_clock(first.size());
  std::size_t agree_by_clock = 0;
  auto next = second.begin();
  for (std::size_t at = 0; at < first.size(); ++at) {
    while (next != second.end() && (*next)->end < first[at]->end && !end_together(*first[at], **next, 0)) ++next;
    if (next == second.end() || !end_together(*first[at], **next, 0)) continue;
    by_clock[at] = *next++;
    ++agree_by_clock;
  }
  if (first.size() != second.size()) return by_clock;
  std::vector<Nanos> distances;
  for (std::size_t at = 0; at < first.size(); ++at) distances.push_back(second[at]->end - first[at]->end);
  const Nanos offset = *median(distances);
  std::size_t agree_in_order = 0;
  for (std::size_t at = 0; at < first.size(); ++at)
    agree_in_order += end_together(*first[at], *second[at], offset) ? 1 : 0;
  return at_least_half(agree_in_order, first.size()) &&
                 agree_in_order + first.size() / kPartsForEachMiss >= agree_by_clock
             ? second
             : by_clock;
}

class Matcher {
 public:
  explicit Matcher(Ranks& all) : all_(all) {}

  void run() {
    std::map<std::pair<std::string, std::string>, std::map<std::size_t, Sequence>> kinds;
    for (std::size_t rank = 0; rank < all_.ranks.size(); ++rank) {
      for (const Collective& one : all_.ranks[rank].collectives) {
        if (one.is_point_to_point) {
          note_point_to_point(one, rank);
        } else {
          kinds[{one.group, one.name}][rank].push_back(&one);
        }
      }
    }
    for (const auto& [kind, members] : kinds) match(kind.first, kind.second, members);
    std::ranges::stable_sort(all_.collectives, std::greater{},
                             [](const MatchedCollective& one) { return one.waiting + one.transfer; });
    if (unmatched_ > 0)
      all_.notes.push_back(
          fmt::format("{} of the {} could not be found on every rank of their group, and are left out.",
                      format_count(unmatched_), counted(seen_, "collective")));
    if (has_point_to_point_)
      all_.notes.emplace_back(
          "A send or receive names no peer, so it is not matched. All of its time counts as waiting for a straggler.");
    for (const Rank& one : all_.ranks) {
      if (seen_ > 0 && !one.waiting) all_.unmatched_ranks.push_back(*one.rank);
    }
    find_stragglers();
  }

 private:
  void note_point_to_point(const Collective& one, std::size_t rank) {
    has_point_to_point_ = true;
    if (one.step) waiting_by_step_[*one.step][rank] += one.length();
  }

  void match(const std::string& group, const std::string& name, const std::map<std::size_t, Sequence>& members) {
    const Sequence& reference = members.begin()->second;
    std::map<std::size_t, Sequence> twins;
    std::size_t calls = 0;
    for (const auto& [rank, own] : members) {
      twins[rank] = twins_in(reference, own);
      calls += own.size();
    }
    MatchedCollective total{group, name};
    std::map<std::size_t, Nanos> held_up_by;
    for (std::size_t at = 0; at < reference.size() && members.size() > 1; ++at) {
      if (std::ranges::any_of(twins, [&](const auto& one) { return one.second[at] == nullptr; })) continue;
      const auto& [last, of_last] =
          *std::ranges::min_element(twins, {}, [&](const auto& one) { return one.second[at]->length(); });
      const Nanos transfer = of_last[at]->length();
      for (const auto& [rank, own] : twins) {
        const Nanos waiting = own[at]->length() - transfer;
        all_.ranks[rank].waiting = all_.ranks[rank].waiting.value_or(0) + waiting;
        total.waiting += waiting / std::ssize(twins);
        held_up_by[last] += waiting;
        if (reference[at]->step) waiting_by_step_[*reference[at]->step][rank] += waiting;
      }
      total.transfer += transfer;
      ++total.count;
    }
    seen_ += calls;
    unmatched_ += calls - total.count * members.size();
    if (total.count == 0) return;
    total.last_rank =
        *all_.ranks[std::ranges::max_element(held_up_by, {}, [](const auto& one) { return one.second; })->first].rank;
    all_.collectives.push_back(std::move(total));
  }

  // Collectives make every rank's step equally long, so the straggler is the one that waits least. Without them, it is
  // the one whose step is longest.
  void find_stragglers() {
    const std::size_t steps =
        std::ranges::min_element(all_.ranks, {}, [](const Rank& one) { return one.steps.size(); })->steps.size();
    for (std::size_t step = 0; step < steps; ++step) {
      std::map<std::size_t, Nanos> slack = waiting_by_step_[step];
      for (std::size_t rank = 0; seen_ == 0 && rank < all_.ranks.size(); ++rank)
        slack.try_emplace(rank, has_point_to_point_ ? 0 : -all_.ranks[rank].steps[step].wall);
      if (slack.size() < 2) continue;
      const auto [rank, least] = *std::ranges::min_element(slack, {}, [](const auto& one) { return one.second; });
      std::vector<Nanos> others;
      for (const auto& [other, time] : slack) {
        if (other != rank) others.push_back(time);
      }
      all_.stragglers.push_back({step, *all_.ranks[rank].rank, *median(others) - least});
    }
  }

  Ranks& all_;
  std::map<std::size_t, std::map<std::size_t, Nanos>> waiting_by_step_;
  std::size_t seen_ = 0;
  std::size_t unmatched_ = 0;
  bool has_point_to_point_ = false;
};

}  // namespace

void match_collectives(Ranks& all) { Matcher(all).run(); }

}  // namespace hotstep
