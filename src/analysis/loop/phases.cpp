#include "analysis/loop/phases.h"

#include <fmt/format.h>

#include <set>

#include "base/error.h"
#include "base/units.h"

namespace hotstep {
namespace {

std::vector<Phase> user_phases(const Trace& trace, const std::vector<PhaseRule>& rules) {
  std::vector<Phase> phases;
  for (const PhaseRule& rule : rules) {
    HostSpans spans = find_spans(trace, NameSet::containing(trace, rule.text));
    if (spans.empty() && rule.must_match) refuse_unmatched(trace, "--phase", rule.text);
    if (spans.empty()) continue;
    auto phase = std::ranges::find(phases, rule.name, &Phase::name);
    if (phase == phases.end()) phase = phases.insert(phase, {.name = rule.name});
    spans.insert(spans.end(), phase->spans.begin(), phase->spans.end());
    phase->spans = outermost(std::move(spans));
  }
  return phases;
}

// At each moment the user's phases come first, then the span that started last.
std::vector<Phases::Segment> flatten(const std::vector<Phase>& phases, std::size_t user_count, Nanos wall) {
  using Open = std::tuple<bool, Nanos, Nanos, std::size_t>;
  std::vector<std::tuple<Nanos, bool, Open>> edges;
  for (std::size_t index = 0; index < phases.size(); ++index) {
    for (const HostSpan& span : phases[index].spans) {
      if (span.length() == 0) continue;
      const Open open{index < user_count, span.start, -span.end, index};
      edges.emplace_back(span.start, true, open);
      edges.emplace_back(span.end, false, open);
    }
  }
  std::ranges::sort(edges);

  std::vector<Phases::Segment> timeline;
  std::multiset<Open> active;
  Nanos now = 0;
  const auto advance_to = [&](Nanos time) {
    if (time <= now) return;
    const std::size_t phase = active.empty() ? phases.size() - 1 : std::get<3>(*active.rbegin());
    if (timeline.empty() || timeline.back().phase != phase) timeline.push_back({{now, time}, phase});
    timeline.back().end = now = time;
  };
  for (const auto& [time, opens, open] : edges) {
    advance_to(std::min(time, wall));
    opens ? active.insert(open) : active.erase(active.find(open));
  }
  advance_to(wall);
  return timeline;
}

}  // namespace

const Phase* Phases::find(std::string_view name) const {
  const auto found = std::ranges::find(list, name, [](const Phase& phase) { return lowercase(phase.name); });
  return found == list.end() ? nullptr : &*found;
}

std::size_t Phases::index_named(std::string_view name) const {
  const auto exact = std::ranges::find(list, name, &Phase::name);
  const Phase* const phase = exact != list.end() ? &*exact : find(lowercase(name));
  if (phase == nullptr) throw Error(fmt::format("it has no phase '{}'; it has {}", name, listed(list, &Phase::name)));
  return static_cast<std::size_t>(phase - list.data());
}

std::size_t Phases::index_at(Nanos time) const {
  const auto segment = std::ranges::upper_bound(timeline, time, {}, &Segment::end);
  return segment == timeline.end() ? list.size() - 1 : segment->phase;
}

Phases find_phases(const Trace& trace, const Landmarks& marks, const Loop& loop, const WorkloadMeter& meter,
                   const std::vector<PhaseRule>& rules) {
  Phases phases{.list = user_phases(trace, rules)};
  const std::size_t user_count = phases.list.size();
  const auto add = [&](std::string_view name, const HostSpans& spans) {
    if (!spans.empty() && phases.find(lowercase(name)) == nullptr) phases.list.push_back({std::string(name), spans});
  };
  add(kDataLoadingPhase, marks.data_loading);
  add("prompt encoding", marks.prompt);
  add(kDenoiserPhase, marks.denoiser);
  add(kSchedulerPhase, marks.scheduler);
  add("VAE", marks.vae);
  add("backward", marks.backward);
  add("optimizer", marks.optimizer);
  add(kProfilerPhase, marks.profiler);
  phases.list.push_back({std::string(kOtherPhase)});

  phases.timeline = flatten(phases.list, user_count, trace.wall);
  for (const Phases::Segment& segment : phases.timeline) phases.list[segment.phase].load += meter.in(segment);
  for (const Iteration& step : loop.steps) {
    phases.split(step, [&](std::size_t phase, Interval piece) { phases.list[phase].in_loop += meter.in(piece); });
  }
  return phases;
}

}  // namespace hotstep
