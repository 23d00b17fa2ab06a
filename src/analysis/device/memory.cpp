#include "analysis/device/memory.h"

namespace hotstep {
namespace {

constexpr std::size_t kMostPools = 64;
constexpr std::size_t kLongestHistory = 2;    // The steps in which a multistep scheduler keeps more than before.
constexpr std::size_t kRisesForEachFall = 4;  // A level that often falls is only fluctuating.
constexpr std::int64_t kTotalOverLate = 4;    // The second half of the steps must bring a quarter of the growth.

// Growth must last to the end: a multistep scheduler fills its history in the first steps, and then stops.
std::int64_t lasting_growth(const std::vector<std::int64_t>& levels) {
  std::size_t rises = 0;
  std::size_t falls = 0;
  std::size_t last_rise = 0;
  for (std::size_t at = 1; at < levels.size(); ++at) {
    falls += static_cast<std::size_t>(levels[at] < levels[at - 1]);
    if (levels[at] <= levels[at - 1]) continue;
    ++rises;
    last_rise = at;
  }
  const std::size_t changes = levels.size() - 1;
  const std::int64_t total = levels.back() - levels.front();
  const std::int64_t late = levels.back() - levels[changes / 2];
  const bool lasts = (last_rise == changes || last_rise > kLongestHistory) && late >= total / kTotalOverLate;
  return rises >= 2 && kRisesForEachFall * falls <= rises && lasts
             ? std::max<std::int64_t>(0, total / static_cast<std::int64_t>(changes))
             : 0;
}

// Within the longest loop, or else from one call to the next.
std::optional<std::int64_t> growth_of(const std::vector<std::int64_t>& levels, const Loop& loop) {
  std::vector<std::vector<std::int64_t>> by_call(loop.calls());
  for (std::size_t at = 0; at < levels.size(); ++at) by_call[loop.steps[at].loop].push_back(levels[at]);
  std::optional<std::int64_t> growth;
  const auto longest = std::ranges::max_element(by_call, {}, [](const auto& call) { return call.size(); });
  if (longest != by_call.end() && longest->size() >= 3) growth = lasting_growth(*longest);
  if (growth.value_or(0) > 0 || by_call.size() < 3) return growth;
  std::vector<std::int64_t> call_ends;
  for (const std::vector<std::int64_t>& call : by_call) call_ends.push_back(call.back());
  return lasting_growth(call_ends) / std::ssize(by_call.back());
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
    const std::int64_t level =
        event.allocated >= 0 ? event.allocated
                             : std::clamp(levels[pool].value_or(0) + event.bytes, -kLargestByteSum, kLargestByteSum);
    levels[pool] = level;
    if (level > use.peak) std::tie(use.peak, use.peak_time) = std::pair(level, event.time);
    if (event.reserved > 0) use.peak_reserved = std::max(use.peak_reserved.value_or(0), event.reserved);
    if (event.bytes <= 0) continue;

    const SpanId op = locator.called_operator_at(event.thread, event.time);
    const std::pair key(locator.place_at(event.thread, event.time),
                        known(op) ? trace.operators.name[op] : kNone<StringId>);
    AllocationSite& site = sites[pool].try_emplace(key, AllocationSite{key.first, key.second}).first->second;
    ++site.count;
    site.bytes = std::min(site.bytes + event.bytes, kLargestByteSum);
    site.largest = std::max(site.largest, event.bytes);
  }

  for (std::size_t pool = 0; pool < uses.size(); ++pool) {
    PoolUse& use = uses[pool];
    use.pool = id_at<PoolId>(pool);
    close_steps(pool, kForever);
    if (trace.device_memory > 0 && !trace.pools[use.pool].on_host)
      use.spilled = std::max({use.peak, use.peak_reserved.value_or(0), trace.device_memory}) - trace.device_memory;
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
