#include <set>

#include "rules/rule.h"

namespace hotstep::rules {
namespace {

constexpr std::size_t kFewestSteps = 3;         // The cache is still filling in the first two.
constexpr std::size_t kFewestGuessedSteps = 5;  // A guessed step may be only a layer.

Findings find_allocator_calls(const Evidence& evidence) {
  const Analysis& analysis = evidence.analysis;
  const Loop& loop = analysis.loop;
  if (loop.steps.size() < (loop.source == StepSource::kPattern ? kFewestGuessedSteps : kFewestSteps)) return {};
  HostSpans calls;
  std::set<std::size_t> later_steps;
  std::size_t in_later_steps = 0;
  const Call* longest = nullptr;
  bool waits = false;
  for (const Call& call : evidence.trace.calls) {
    if (call.role != CallRole::kAllocate && call.role != CallRole::kFree) continue;
    calls.push_back({call.interval(), call.thread, call.name});
    waits = waits || analysis.meter.waiting().holds(call.start);
    const std::size_t step = loop.step_at(call.start).value_or(0);
    if (step == 0) continue;
    later_steps.insert(step);
    ++in_later_steps;
    if (longest == nullptr || call.duration() > longest->duration()) longest = &call;
  }
  // The cache can still be filling in the second step, so they must reach the last one.
  if (longest == nullptr || !at_least_half(later_steps.size(), loop.steps.size() - 1) ||
      !later_steps.contains(loop.steps.size() - 1))
    return {};

  const Place place = analysis.locator.place_at(longest->thread, longest->start);
  Finding finding{
      .title = fmt::format("Device memory is allocated or freed in steady state{}", evidence.in(place)),
      .place = place,
      .observed = time_of(calls).length(),
      .evidence = fmt::format("{} take {}; {} of them come after the first step.", counted(calls.size(), "driver call"),
                              format_time(time_of(calls).length()), format_count(in_later_steps)),
      .fix =
          "Remove any empty_cache() from the loop, and keep shapes fixed. If memory is tight or shapes vary, set "
          "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.",
      .edits = evidence.edits_for("--host-speedup", calls),
  };
  if (waits) std::ranges::copy(evidence.edits_for("--drop-sync", calls), std::back_inserter(finding.edits));
  return {finding};
}

}  // namespace

extern const Rule kAllocatorCalls{
    .id = "allocator-calls",
    .what =
        "The driver's allocator (cudaMalloc, cudaFree and their kin) is called in at least half of the later steps, "
        "the last included.",
    .why = "PyTorch's cache should make these calls rare. They are slow, and a free waits for the whole device.",
    .fix =
        "Stop emptying the cache, keep shapes fixed, or turn on expandable segments. The saving is for all such calls "
        "in the trace; its part for each step is the steady state's.",
    .silent = "Calls in the first steps, while the cache fills, and loops of under three steps.",
    .find = find_allocator_calls,
};

}  // namespace hotstep::rules
