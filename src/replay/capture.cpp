#include "replay/capture.h"

namespace hotstep::replay {
namespace {

// A graph skips the Python of the model that it holds, so there only a stretch with a cause of its own is left out.
// Between the launches of a whole step or run lies the rest of the user's program.
constexpr Nanos kLongestPauseInModel = 2 * kMillisecond;
constexpr Nanos kLongestPauseInStep = 500 * kMicrosecond;
// An operator that launches nothing for this long computes on the host. A view takes microseconds.
constexpr Nanos kShortestHostOperator = 100 * kMicrosecond;
constexpr Nanos kShortestUsersWork = 200 * kMicrosecond;

class CaptureFinder {
 public:
  CaptureFinder(const Analysis& analysis, const Graph& graph)
      : analysis_(analysis), trace_(analysis.trace), graph_(graph) {
    const Landmarks& marks = analysis.landmarks;
    const HostSpans start_up = analysis.start_up.all();
    std::vector<Interval> times(trace_.overheads.begin(), trace_.overheads.end());
    for (const HostSpans* spans :
         {&marks.data_loading, &marks.compilation, &marks.host_collectives, &marks.profiler, &start_up})
      times.insert(times.end(), spans->begin(), spans->end());
    for (const Wait& wait : analysis.waits.list) {
      const Call& call = trace_.calls[wait.call];
      times.push_back({call.start, call.end + 1});
    }
    host_must_act_ = IntervalSet(std::move(times));

    std::vector<Interval> work;
    for (const HostWork& code : analysis.host_work().list) {
      if (code.names.empty() || code.longest.length() < kShortestUsersWork || !is_users(code.names.front())) continue;
      std::ranges::copy_if(code.times, std::back_inserter(work),
                           [](Interval time) { return time.length() >= kShortestUsersWork; });
    }
    users_work_ = IntervalSet(std::move(work));
  }

  void add(const HostSpan& span, Captures& captures) const {
    const bool is_model = holds_only_a_model(span);
    Capture open;
    Interval launching{kForever, 0};
    const auto close = [&] {
      if (open.launches.size() > 1) captures.list.push_back(open);
      open.launches.clear();
    };
    for (const CallId id : trace_.calls_starting_in(span)) {
      const Call& call = trace_.calls[id];
      if (!known(call.first_op) || !works_for(call.thread, span.thread)) continue;
      if (!can_hold(call)) {
        close();
        continue;
      }
      launching = {std::min(launching.start, call.start), call.start};
      const Interval pause{std::min(open.time.end, call.start), call.start};
      if (!open.launches.empty() && splits(call.thread, pause, is_model)) close();
      if (open.launches.empty()) open.time = {{call.start, call.start + 1}, span.thread};
      open.launches.push_back(id);
      open.time.end = std::max(open.time.end, call.end);
    }
    close();
    const std::vector<Sync>& syncs = analysis_.syncs.list;
    const auto from = [&](Nanos time) {
      return std::ranges::partition_point(syncs, [&](const Sync& sync) { return sync.time.start < time; });
    };
    if (launching.length() > 0)
      captures.syncs_between += static_cast<std::size_t>(from(launching.end) - from(launching.start));
  }

 private:
  // A function that a person would edit, or a label of theirs.
  [[nodiscard]] bool is_users(StringId name) const {
    const bool is_torchs =
        trace_.is(name, Tag::kOptimizer) || trace_.is(name, Tag::kAten) || trace_.is(name, Tag::kGuardChecks);
    return trace_.names[name].editable || (trace_.names[name].kind == FrameKind::kOther && !is_torchs);
  }

  [[nodiscard]] bool holds_only_a_model(const HostSpan& span) const {
    if (!known(span.name)) return false;
    const Landmarks& marks = analysis_.landmarks;
    const auto starts_one_of = [&](const HostSpans* spans) {
      return !starting_in(*spans, {span.start, span.start + 1}).empty();
    };
    return trace_.names[span.name].kind == FrameKind::kModule ||
           std::ranges::any_of(
               std::array{&marks.denoiser, &marks.prompt, &marks.vae, &analysis_.meter.compiled_regions()},
               starts_one_of);
  }

  [[nodiscard]] bool works_for(ThreadId thread, ThreadId owner) const {
    return thread == owner || (owner == analysis_.locator.main_thread() && graph_.serves_main[thread] != 0);
  }

  [[nodiscard]] bool can_hold(const Call& call) const {
    return !trace_.device_ops[call.first_op].pageable && host_must_act_.touching(call.interval()).empty();
  }

  [[nodiscard]] bool splits(ThreadId thread, Interval pause, bool is_model) const {
    const Nanos longest = is_model ? kLongestPauseInModel : kLongestPauseInStep;
    if (!is_model && !users_work_.touching(pause).empty()) return true;
    if (pause.length() > longest || !host_must_act_.touching(pause).empty()) return true;
    if (pause.length() < kShortestHostOperator) return false;
    for (const SpanId id : trace_.operators.starting_in(thread, pause)) {
      if (trace_.operators.end[id] <= pause.end && trace_.operators.duration(id) >= kShortestHostOperator &&
          trace_.is(trace_.operators.name[id], Tag::kAten))
        return true;
    }
    return false;
  }

  const Analysis& analysis_;
  const Trace& trace_;
  const Graph& graph_;
  IntervalSet host_must_act_;
  IntervalSet users_work_;  // Their functions and labels that launch nothing.
};

}  // namespace

Captures find_captures(const Analysis& analysis, const Graph& graph, const HostSpans& spans) {
  const CaptureFinder finder(analysis, graph);
  Captures captures;
  for (const HostSpan& span : spans) finder.add(span, captures);
  return captures;
}

}  // namespace hotstep::replay
