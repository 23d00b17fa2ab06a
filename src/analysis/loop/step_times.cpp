#include "analysis/loop/step_times.h"

#include <numeric>

#include "base/stats.h"

namespace hotstep {
namespace {

StepTime medians(std::span<const StepTime> steps) {
  const auto middle = [&](const auto& part) {
    std::vector<std::remove_cvref_t<decltype(part(steps.front()))>> values;
    values.reserve(steps.size());
    for (const StepTime& step : steps) values.push_back(part(step));
    return *true_median(std::move(values));
  };
  StepTime typical{.wall = middle([](const StepTime& step) { return step.wall; })};
  for (Nanos Workload::* time : {&Workload::host, &Workload::waiting, &Workload::device}) {
    typical.load.*time = middle([&](const StepTime& step) { return step.load.*time; });
  }
  for (std::size_t Workload::* count :
       {&Workload::ops, &Workload::kernels, &Workload::compiled_kernels, &Workload::graph_kernels}) {
    typical.load.*count = middle([&](const StepTime& step) { return step.load.*count; });
  }
  return typical;
}

template <class T>
bool differs(T first, T usual) {
  constexpr T kPartsOfUsual = 10;  // Steady steps stay within a tenth of each other.
  return kPartsOfUsual * (std::max(first, usual) - std::min(first, usual)) > usual;
}

std::vector<std::size_t> steady_steps(const Loop& loop, const std::vector<StepTime>& each) {
  std::vector<std::size_t> later;
  std::vector<std::pair<Nanos, std::size_t>> by_wall;
  for (std::size_t at = 1; at < each.size(); ++at) {
    if (loop.steps[at].loop != loop.steps[at - 1].loop) continue;
    later.push_back(at);
    by_wall.emplace_back(each[at].wall, at);
  }
  if (later.empty()) return {each.size() - 1};
  // With an even count this takes the shorter middle step, since whatever disturbs a step makes it longer.
  const std::pair<Nanos, std::size_t> middle = *quantile(std::move(by_wall), 0.499);
  const auto is_unlike = [&](std::size_t at) {
    constexpr double kUnlike = 1.5;
    const auto [shorter, longer] = std::minmax(each[at].wall, middle.first);
    return static_cast<double>(longer) > kUnlike * static_cast<double>(shorter);
  };
  const auto half = later.begin() + std::ssize(later) / 2;
  const bool recurs = std::any_of(later.begin(), half, is_unlike) && std::any_of(half, later.end(), is_unlike);
  return recurs ? later : std::vector{middle.second};
}

}  // namespace

StepTimes measure_steps(const Trace& trace, const Loop& loop, const WorkloadMeter& meter) {
  StepTimes times;
  Nanos done = 0;
  for (const DeviceOp& op : trace.device_ops) {
    if (op.queued_before_window) done = std::max(done, op.end);
  }
  Nanos previous_end = 0;
  for (const Iteration& step : loop.steps) {
    done = std::max({done, step.start, meter.in({previous_end, step.start}).device_end});
    const Workload load = meter.in(step);
    const Nanos finished = std::max({done, step.end, load.device_end});
    times.each.push_back({load, finished - done, finished});
    times.total += load;
    times.total_wall += finished - done;
    done = finished;
    previous_end = step.end;
  }
  if (times.each.empty()) return times;

  times.steady = steady_steps(loop, times.each);
  times.typical = medians(times.each);
  if (times.each.size() > 1) {
    const StepTime& first = times.each.front();
    const StepTime later = medians(std::span(times.each).subspan(1));
    times.first_differs = differs(first.wall, later.wall) || differs(first.load.kernels, later.load.kernels);
    if (times.first_differs) times.typical = later;
  }
  return times;
}

}  // namespace hotstep
