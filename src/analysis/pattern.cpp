#include "analysis/pattern.h"

#include <map>

#include "base/stats.h"

namespace hotstep {
namespace {

struct Item {
  Interval time;
  StringId name;
  std::size_t work;
};
using Items = std::vector<Item>;

// Tries the items at `anchors` as the same point of each iteration.
class Candidate {
 public:
  Candidate(const Items& items, const std::vector<std::size_t>& work_before, std::vector<std::size_t> anchors)
      : items_(items), work_before_(work_before), bounds_(std::move(anchors)) {
    // The anchor may lie anywhere in the iteration: move back over all that precedes it each time.
    std::size_t lead = 0;
    const auto precedes_each = [&] {
      if (lead >= bounds_[0] || lead + 1 >= bounds_[1] - bounds_[0]) return false;
      return items[bounds_[0] - lead - 1].name == items[bounds_[1] - lead - 1].name;
    };
    while (precedes_each()) ++lead;
    std::size_t floor = 0;
    for (std::size_t& bound : bounds_) floor = 1 + std::exchange(bound, std::max(floor, bound - std::min(bound, lead)));

    const std::size_t last = bounds_.back();
    const std::size_t period = last - bounds_[bounds_.size() - 2];
    std::size_t end = last + 1;
    while (end < std::min(items.size(), last + period) && items[end].name == items[end - period].name) ++end;
    if (2 * work(last, end) >= work(last - period, last)) bounds_.push_back(end);
  }

  [[nodiscard]] bool is_loop(std::size_t all_work) const {
    const std::size_t count = bounds_.size() - 1;
    std::vector<std::size_t> works;
    for (std::size_t at = 0; at < count; ++at) works.push_back(work(bounds_[at], bounds_[at + 1]));
    const double typical = static_cast<double>(median(works).value_or(0));
    // Two of anything may be chance, so they must be equal and be nearly the whole run.
    const double tolerance = count == 2 ? 0.02 : 0.2;
    const auto regular = static_cast<std::size_t>(std::ranges::count_if(
        works, [&](std::size_t one) { return std::abs(static_cast<double>(one) - typical) <= tolerance * typical; }));
    const double share = percent(work(bounds_.front(), bounds_.back()), all_work);
    std::size_t repeats = 0;
    for (std::size_t at = 1; at < count; ++at) repeats += static_cast<std::size_t>(repeats_previous(at));
    return count >= 2 && 3 * regular >= 2 * count && 2 * repeats >= count - 1 && share >= (count == 2 ? 80 : 50);
  }

  [[nodiscard]] std::vector<Interval> iterations() const {
    std::vector<Interval> found;
    for (std::size_t at = 1; at < bounds_.size(); ++at) {
      const Nanos start = items_[bounds_[at - 1]].time.start;
      const Nanos end = at + 1 < bounds_.size() ? items_[bounds_[at]].time.start : items_[bounds_[at] - 1].time.end;
      found.push_back({start, std::max(start, end)});
    }
    return found;
  }

 private:
  [[nodiscard]] bool repeats_previous(std::size_t iteration) const {
    const auto part = [&](std::size_t at) {
      return std::span(items_).subspan(bounds_[at], bounds_[at + 1] - bounds_[at]);
    };
    return std::ranges::equal(part(iteration - 1), part(iteration), {}, &Item::name, &Item::name);
  }

  [[nodiscard]] std::size_t work(std::size_t from, std::size_t to) const {
    return work_before_[to] - work_before_[from];
  }

  const Items& items_;
  const std::vector<std::size_t>& work_before_;
  std::vector<std::size_t> bounds_;
};

// The rarest regular name marks the longest period: the step, rather than a layer or one of two guidance calls.
Pattern find_period(const Items& items, std::size_t all_work) {
  std::map<StringId, std::vector<std::size_t>> positions;
  std::vector<std::size_t> work_before{0};
  for (const Item& item : items) {
    positions[item.name].push_back(work_before.size() - 1);
    work_before.push_back(work_before.back() + item.work);
  }
  std::vector<const std::vector<std::size_t>*> anchors;
  for (const auto& [name, at] : positions) {
    const bool spread_out = 5 * (work_before[at.back()] - work_before[at.front()]) >= all_work;
    if (at.size() >= 2 && spread_out) anchors.push_back(&at);
  }
  std::ranges::sort(anchors, {}, [](const auto* at) { return std::pair(at->size(), at->front()); });

  constexpr std::size_t kMostTries = 64;
  anchors.resize(std::min(anchors.size(), kMostTries));
  for (const std::vector<std::size_t>* at : anchors) {
    const Candidate candidate(items, work_before, *at);
    if (candidate.is_loop(all_work)) return {candidate.iterations(), items[at->front()].name};
  }
  return {};
}

Pattern find_pattern_in_launches(const Trace& trace) {
  Items items;
  for (const Call& call : trace.calls) {
    if (!known(call.first_op)) continue;
    items.push_back({{call.start, call.end}, trace.device_ops[call.first_op].name, 1});
  }
  return find_period(items, items.size());
}

}  // namespace

Pattern find_pattern(const Trace& trace, ThreadId thread) {
  if (!known(thread)) return {};
  if (trace.operators.empty() && trace.frames.empty()) return find_pattern_in_launches(trace);

  constexpr int kDeepestLoop = 64;
  Interval window{0, trace.wall};
  const std::size_t all_work = work_in(trace, thread, window);
  for (int depth = 0; depth < kDeepestLoop; ++depth) {
    Items items;
    for (const HostSpan& span : sequence_in(trace, thread, window)) {
      const std::size_t work = work_in(trace, thread, span);
      if (work > 0) items.push_back({span, trace.group(span.name), work});
    }
    if (items.empty()) break;
    if (Pattern found = find_period(items, all_work); !found.iterations.empty()) return found;
    const Item& heaviest = *std::ranges::max_element(items, {}, &Item::work);
    if (2 * heaviest.work < all_work) break;
    // Shrinking the window a little leaves out the span itself, and keeps children that share its other edge.
    constexpr Nanos kLittle = 10;
    const bool has_first_child = work_in(trace, thread, {heaviest.time.start, heaviest.time.start + kLittle}) > 0;
    window = heaviest.time;
    has_first_child ? window.end -= kLittle : window.start += kLittle;
    if (window.length() <= 0) break;
  }
  return {};
}

}  // namespace hotstep
