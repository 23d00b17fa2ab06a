#include "replay/profiler/event_costs.h"

#include <cmath>

#include "analysis/search.h"
#include "base/stats.h"

namespace hotstep::profiler {
namespace {

constexpr std::size_t kFewestSamples = 20;
constexpr std::size_t kEnoughSamples = 100'000;
// Fitted on runs that were also timed with no profiler. It covers the slower interpreter, and colder caches.
constexpr double kCallCostInTrivialBuiltins = 4.5;
// The largest that those runs showed, with a margin. Beyond them, a sample is more likely the program's own work.
constexpr Nanos kMostPerOperator = 5 * kMicrosecond;
constexpr Nanos kSlowestTrivialBuiltin = kMicrosecond;

// Whole microseconds cannot measure costs this small, and times that never vary were not measured at all.
bool is_measurement(const std::vector<Nanos>& samples) {
  constexpr Nanos kLeastJitter = 5;
  const auto is_fine = [](Nanos sample) { return sample % kMicrosecond != 0; };
  return samples.size() >= kFewestSamples && over_half(std::ranges::count_if(samples, is_fine), std::ssize(samples)) &&
         *quantile(samples, 0.75) - *quantile(samples, 0.1) >= kLeastJitter;
}

// Calls visit(span, the next span of its table) for a sample that is spread evenly over the table.
template <class Visit>
void sample_neighbours(const SpanTable& table, const Visit& visit) {
  constexpr std::size_t kRun = 64;  // Whole runs, so that no stride falls in step with a loop.
  const std::size_t stride = kRun * (1 + table.size() / kEnoughSamples);
  for (std::size_t first = 0; first < table.size(); first += stride) {
    for (std::size_t at = first; at < first + kRun && at + 1 < table.size(); ++at)
      visit(id_at<SpanId>(at), id_at<SpanId>(at + 1));
  }
}

// Between the start of an operator and the start of the first one that it calls, little happens but recording.
std::optional<Nanos> cost_of_operator(const Trace& trace) {
  const SpanTable& operators = trace.operators;
  const NameSet aten(trace, Tag::kAten);
  std::vector<Nanos> delays;
  sample_neighbours(operators, [&](SpanId outer, SpanId inner) {
    if (operators.parent[inner] == outer && aten(operators.name[outer]) && aten(operators.name[inner]))
      delays.push_back(operators.start[inner] - operators.start[outer]);
  });
  if (!is_measurement(delays)) return std::nullopt;
  return std::min(*median(std::move(delays)), kMostPerOperator);
}

std::optional<Nanos> time_of_slow_view(const Trace& trace) {
  std::vector<Nanos> times;
  sample_neighbours(trace.operators, [&](SpanId op, SpanId) {
    if (trace.is(trace.operators.name[op], Tag::kPlainView)) times.push_back(trace.operators.duration(op));
  });
  const std::optional<Nanos> usual = times.size() >= kFewestSamples ? median(std::move(times)) : std::nullopt;
  return usual > kMostPerOperator ? usual : std::nullopt;
}

// The quickest built-ins, such as len, take as long as the tracer does. So do the shortest gaps after them, which
// matters where every built-in does real work.
std::optional<Nanos> time_of_trivial_builtin(const Trace& trace) {
  const SpanTable& frames = trace.frames;
  std::vector<Nanos> durations;
  std::vector<Nanos> gaps;
  sample_neighbours(frames, [&](SpanId frame, SpanId next) {
    const bool may_be_trivial =
        frames.start[next] >= frames.end[frame] && frames.duration(frame) <= 3 * kSlowestTrivialBuiltin;
    if (!may_be_trivial || trace.names[frames.name[frame]].kind != FrameKind::kBuiltin) return;
    durations.push_back(frames.duration(frame));
    gaps.push_back(frames.start[next] - frames.end[frame]);
  });
  if (trace.joined || !is_measurement(durations)) return std::nullopt;
  const Nanos time = std::min(*quantile(std::move(durations), 0.1), *quantile(std::move(gaps), 0.1));
  return time > 0 && time <= kSlowestTrivialBuiltin ? std::optional(time) : std::nullopt;
}

std::optional<Nanos> times(std::optional<Nanos> cost, double factor) {
  return cost ? std::optional<Nanos>(std::llround(static_cast<double>(*cost) * factor)) : std::nullopt;
}

}  // namespace

EventCosts EventCosts::scaled(double factor) const {
  return {times(per_operator, factor), times(per_python_call, factor), inside_builtin, slow_view};
}

EventCosts measure_event_costs(const Trace& trace) {
  const std::optional<Nanos> builtin = time_of_trivial_builtin(trace);
  return {cost_of_operator(trace), times(builtin, kCallCostInTrivialBuiltins), builtin.value_or(0),
          time_of_slow_view(trace)};
}

}  // namespace hotstep::profiler
