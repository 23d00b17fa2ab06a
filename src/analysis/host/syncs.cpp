#include "analysis/host/syncs.h"

#include <numeric>

namespace hotstep {
namespace {

constexpr Nanos kLongestGapInCopy = 50 * kMicrosecond;  // No Python runs between a copy and its own sync.

bool is_copy(const Call& call) { return call.role == CallRole::kAsyncCopy || call.role == CallRole::kBlockingCopy; }

class ClosingSyncs {
 public:
  ClosingSyncs(const Trace& trace, const Locator& locator) : trace_(trace), locator_(locator) {
    // The profiler syncs each device once, after everything else.
    std::size_t left = std::max<std::size_t>(1, trace.devices.size());
    for (auto call = trace.calls.rbegin(); call != trace.calls.rend() && left > 0 && !call->launches(); ++call) {
      if (call->role != CallRole::kDeviceSync) continue;
      first_start_ = call->start;
      --left;
    }
  }

  [[nodiscard]] bool holds(const Call& call) const {
    if (call.role != CallRole::kDeviceSync) return false;
    SpanId frame = trace_.frames.innermost_at(call.thread, call.start);
    if (known(frame)) {
      for (const SpanId site = locator_.editable_frame(frame); frame != site; frame = trace_.frames.parent[frame]) {
        if (trace_.is(trace_.frames.name[frame], Tag::kProfilerFrame)) return true;
      }
      return false;
    }
    const SpanId label = trace_.annotations.enclosing(call.thread, {call.start, call.end + 1});
    const bool in_user_label = known(label) && !trace_.is(trace_.annotations.name[label], Tag::kMachinery);
    return call.start >= first_start_ && !in_user_label &&
           !known(trace_.operators.innermost_at(call.thread, call.start)) &&
           trace_.operators.starting_in(call.thread, {call.end, kForever}).empty();
  }

 private:
  const Trace& trace_;
  const Locator& locator_;
  Nanos first_start_ = kForever;
};

// The copy that this stream sync completes, if any.
CallId copy_completed_by(const Trace& trace, CallId id) {
  constexpr std::size_t kLookBack = 32;
  const Call& sync = trace.calls[id];
  if (sync.role != CallRole::kStreamSync) return kNone<CallId>;
  for (std::size_t back = 1; back <= std::min(kLookBack, row(id)); ++back) {
    const auto before = id_at<CallId>(row(id) - back);
    const Call& call = trace.calls[before];
    if (call.thread != sync.thread || call.role == CallRole::kOther) continue;
    const SpanId op = trace.operators.innermost_at(sync.thread, sync.start);
    const bool together =
        known(op) ? trace.operators.start[op] <= call.start : sync.start - call.end < kLongestGapInCopy;
    return is_copy(call) && together ? before : kNone<CallId>;
  }
  return kNone<CallId>;
}

std::vector<Sync> list_syncs(const Trace& trace, const Locator& locator, const Waits& waits) {
  const ClosingSyncs closing(trace, locator);
  std::vector<Sync> list;
  Column<ThreadId, std::size_t> latest(trace.threads.size(), kNotFound);
  for (const Wait& wait : waits.list) {
    const Call& call = trace.calls[wait.call];
    if (closing.holds(call)) continue;
    const CallId copy = copy_completed_by(trace, wait.call);
    const CallId first = known(copy) ? copy : wait.call;
    std::size_t& at = latest[call.thread];
    if (at != kNotFound && call.end <= list[at].time.end && call.start < list[at].time.end) continue;  // A nested call.
    if (at == kNotFound || list[at].first_call != first) {
      at = list.size();
      list.emplace_back();
    }
    list[at] = {first, wait.call, {trace.calls[first].start, call.end}};
  }
  std::ranges::stable_sort(list, {}, &Sync::first_call);
  return list;
}

PlacedSync place_sync(const Trace& trace, const Locator& locator, const Call& call) {
  const SpanId op = locator.called_operator_at(call.thread, call.start);
  const bool in_tensor_op = known(op) && trace.is(trace.operators.name[op], Tag::kNamespaced);
  return {locator.place_at(call.thread, call.start), in_tensor_op ? trace.operators.name[op] : call.name};
}

void sort_groups(Syncs& syncs) {
  std::vector<std::size_t> order(syncs.groups.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(
      order, {}, [&](std::size_t at) { return std::pair(!syncs.groups[at].in_loop, -syncs.groups[at].blocked); });
  std::vector<SyncGroup> sorted;
  std::vector<std::size_t> new_index(order.size());
  for (const std::size_t at : order) {
    new_index[at] = sorted.size();
    sorted.push_back(syncs.groups[at]);
  }
  syncs.groups = std::move(sorted);
  for (Sync& sync : syncs.list) sync.group = new_index[sync.group];
}

}  // namespace

Syncs find_syncs(const Trace& trace, const Locator& locator, const Waits& waits, const Loop& loop, const Audit* audit,
                 const Syncs* numbered_like) {
  Syncs syncs{.list = list_syncs(trace, locator, waits)};
  std::vector<PlacedSync> placed;
  for (const Sync& sync : syncs.list) placed.push_back(place_sync(trace, locator, trace.calls[sync.first_call]));
  if (audit != nullptr) add_exact_lines(trace, *audit, placed);

  std::map<std::tuple<Place, StringId, bool, CopyDirection>, std::size_t> index;
  for (const SyncGroup& group :
       numbered_like != nullptr ? std::span(numbered_like->groups) : std::span<const SyncGroup>{}) {
    index[{group.place, group.op, group.in_loop, group.direction}] = syncs.groups.size();
    syncs.groups.push_back({group.place, group.op, group.in_loop, group.is_explicit, group.direction});
  }
  std::vector<std::optional<std::size_t>> last_step_of_group(syncs.groups.size());
  std::optional<std::size_t> last_step;
  for (Sync& sync : syncs.list) {
    const Call& call = trace.calls[sync.first_call];
    const auto& [place, name] = placed[static_cast<std::size_t>(&sync - syncs.list.data())];
    const bool in_tensor_op = name != call.name;
    const std::optional<std::size_t> step = loop.step_at(call.start);

    const auto [entry, is_new] =
        index.try_emplace({place, name, step.has_value(), call.direction}, syncs.groups.size());
    if (is_new) {
      syncs.groups.push_back({place, name, step.has_value(), call.is_sync() && !in_tensor_op, call.direction});
      last_step_of_group.emplace_back();
    }
    sync.group = entry->second;
    SyncGroup& group = syncs.groups[sync.group];
    ++group.count;
    group.blocked += call.duration() + (sync.last_call == sync.first_call ? 0 : trace.calls[sync.last_call].duration());
    if (!step) continue;
    ++syncs.in_loop;
    group.steps += static_cast<std::size_t>(std::exchange(last_step_of_group[sync.group], step) != step);
    syncs.steps_with_sync += static_cast<std::size_t>(std::exchange(last_step, step) != step);
  }
  if (numbered_like == nullptr) sort_groups(syncs);
  return syncs;
}

}  // namespace hotstep
