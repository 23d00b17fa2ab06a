#include "analysis/memory.h"

#include <map>

#include "base/stats.h"

namespace hotstep {
namespace {

constexpr std::size_t kMostPools = 64;
constexpr std::int64_t kMostBytes = std::int64_t{1} << 60;

// Growth must last to the end of the loop: a multistep scheduler fills its history in the first steps, and then stops.
std::optional<std::int64_t> growth_of(const std::vector<std::int64_t>& levels, const Loop& loop) {
  std::vector<std::int64_t> longest;
  std::vector<std::int64_t> rises;
  for (std::size_t at = 1; at < levels.size(); ++at) {
    loop.steps[at].loop == loop.steps[at - 1].loop ? rises.push_back(levels[at] - levels[at - 1]) : rises.clear();
    const bool loop_ends = at + 1 == levels.size() || loop.steps[at + 1].loop != loop.steps[at].loop;
    if (loop_ends && rises.size() > longest.size()) longest = rises;
  }
  if (longest.size() < 2) return std::nullopt;
  const auto grew =
      static_cast<std::size_t>(std::ranges::count_if(longest, [](std::int64_t rise) { return rise > 0; }));
  const std::int64_t usual = median(longest).value_or(0);
  const auto late = static_cast<std::ptrdiff_t>(std::max<std::size_t>(1, longest.size() / 4));
  const bool to_the_end = *std::max_element(longest.end() - late, longest.end()) >= usual / 2;
  return 5 * grew >= 4 * longest.size() && to_the_end ? usual : 0;
}

}  // namespace

std::vector<PoolUse> measure_memory(const Trace& trace, const Locator& locator, const Loop& loop) {
  std::vector<PoolUse> uses(std::min(trace.pools.size(), kMostPools));
  std::vector<std::optional<std::int64_t>> levels(uses.size());
  std::vector<std::map<std::pair<Place, StringId>, AllocationSite>> sites(uses.size());
  const auto close_steps = [&](std::size_t pool, Nanos until) {
    std::vector<std::int64_t>& ends = uses[pool].at_step_end;
    while (ends.size() < loop.steps.size() && loop.steps[ends.size()].end <= until)
      ends.push_back(levels[pool].value_or(0));
  };

  for (const MemoryEvent& event : trace.memory) {
    const std::size_t pool = row(event.pool);
    if (pool >= uses.size()) continue;
    PoolUse& use = uses[pool];
    if (!levels[pool]) use.peak = *(levels[pool] = event.allocated < 0 ? 0 : event.allocated - event.bytes);
    close_steps(pool, event.time);
    use.relative |= event.allocated < 0;
    const std::int64_t level = event.allocated >= 0
                                   ? event.allocated
                                   : std::clamp(levels[pool].value_or(0) + event.bytes, -kMostBytes, kMostBytes);
    levels[pool] = level;
    if (level > use.peak) std::tie(use.peak, use.peak_time) = std::pair(level, event.time);
    if (event.reserved > 0) use.peak_reserved = std::max(use.peak_reserved.value_or(0), event.reserved);
    if (event.bytes <= 0) continue;

    const SpanId op = locator.called_operator_at(event.thread, event.time);
    const std::pair key(locator.place_at(event.thread, event.time),
                        known(op) ? trace.operators.name[op] : kNone<StringId>);
    AllocationSite& site = sites[pool].try_emplace(key, AllocationSite{key.first, key.second}).first->second;
    ++site.count;
    site.bytes = std::min(site.bytes + event.bytes, kMostBytes);
    site.largest = std::max(site.largest, event.bytes);
  }

  for (std::size_t pool = 0; pool < uses.size(); ++pool) {
    PoolUse& use = uses[pool];
    use.pool = id_at<PoolId>(pool);
    close_steps(pool, kForever);
    use.growth = growth_of(use.at_step_end, loop);
    for (const auto& [key, site] : sites[pool]) use.sites.push_back(site);
    std::ranges::stable_sort(use.sites, std::greater{},
                             [](const AllocationSite& site) { return std::pair(site.largest, site.bytes); });
  }
  std::ranges::stable_sort(uses, {},
                           [&](const PoolUse& use) { return std::pair(trace.pools[use.pool].on_host, -use.peak); });
  return uses;
}

}  // namespace hotstep
