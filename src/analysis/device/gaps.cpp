#include "analysis/device/gaps.h"

#include "base/stats.h"

namespace hotstep {
namespace {

// A kernel that starts this soon after its launch returned was held up by nothing but the launch.
constexpr Nanos kLongestLaunchLatency = 50 * kMicrosecond;
// Of the run. A label says enough, unless one such operator inside it is to blame.
constexpr double kLongOperatorPct = 2;

class GapLedger {
 public:
  GapLedger(const Trace& trace, const Locator& locator, const Phases& phases)
      : trace_(trace), locator_(locator), phases_(phases) {
    gaps_.host_by_phase.resize(phases.list.size());
  }

  // `next` is the operation that ends the gap, if one does.
  void add(Interval gap, const DeviceOp* next) {
    const Call* const launch = next != nullptr && known(next->launch) ? &trace_.calls[next->launch] : nullptr;
    const ThreadId thread = launch != nullptr ? launch->thread : locator_.main_thread();
    Nanos handed_over = gap.end;
    if (next != nullptr && next->queued_before_window) handed_over = gap.start;
    if (launch != nullptr && (launch->end <= gap.start || gap.end - launch->end > kLongestLaunchLatency)) {
      handed_over = std::max(gap.start, launch->end);
    }

    Nanos observed = 0;
    Nanos now = gap.start;
    const auto observe_until = [&](Nanos time) {
      const Nanos split = std::clamp(handed_over, now, time);
      assign({now, split}, IdleCause::kHost, thread);
      assign({split, time}, IdleCause::kQueued, thread);
      observed += time - now;
    };
    for (const Interval& unobserved : trace_.unobserved.touching(gap)) {
      const Interval part = clip(unobserved, gap);
      observe_until(part.start);
      assign(part, IdleCause::kUnknown, thread);
      now = part.end;
    }
    observe_until(gap.end);

    if (next == nullptr || next == trace_.device_ops.data() || observed <= kLongGap) return;
    ++gaps_.long_count;
    gaps_.long_time += observed;
    gaps_.longest = std::max(gaps_.longest, observed);
  }

  Gaps finish() {
    for (const auto& [key, time] : times_) {
      const auto& [cause, phase, place, op] = key;
      gaps_.shares.push_back({cause, phase, place, op, time});
      (cause == IdleCause::kHost ? gaps_.host : (cause == IdleCause::kQueued ? gaps_.queued : gaps_.unknown)) += time;
      if (cause == IdleCause::kHost) gaps_.host_by_phase[phase] += time;
    }
    std::ranges::stable_sort(gaps_.shares, std::greater{}, &IdleShare::time);
    return std::move(gaps_);
  }

 private:
  void assign(Interval time, IdleCause cause, ThreadId thread) {
    if (time.length() <= 0) return;
    if (cause == IdleCause::kHost) gaps_.host_idle.append(time);
    // Until the autograd thread has work, the thread that will call it is the one to blame.
    if (known(thread) && locator_.is_autograd(thread)) {
      const IdRange<SpanId> on_main = trace_.operators.starting_in(locator_.main_thread(), time);
      if (!on_main.empty()) {
        const Nanos handover = std::min(time.end, trace_.operators.end[id_at<SpanId>(on_main.last - 1)]);
        assign_on({time.start, handover}, cause, locator_.main_thread());
        time.start = handover;
      }
    }
    assign_on(time, cause, thread);
  }

  void assign_on(Interval time, IdleCause cause, ThreadId thread) {
    phases_.split(time, [&](std::size_t phase, Interval in_phase) {
      locator_.for_each_place(thread, in_phase, [&](const Place& place, Interval piece) {
        if (known(place.frame) || !known(thread)) {
          times_[{cause, phase, place, kNone<StringId>}] += piece.length();
          return;
        }
        trace_.operators.for_each_slice(thread, piece, [&](SpanId op, Interval part) {
          op = trace_.operators.root_of(op);
          const bool named = known(op) && (!known(place.label) ||
                                           percent(trace_.operators.duration(op), trace_.wall) >= kLongOperatorPct);
          const StringId name = named ? trace_.operators.name[op] : kNone<StringId>;
          times_[{cause, phase, place, name}] += part.length();
        });
      });
    });
  }

  const Trace& trace_;
  const Locator& locator_;
  const Phases& phases_;
  std::map<std::tuple<IdleCause, std::size_t, Place, StringId>, Nanos> times_;
  Gaps gaps_;
};

}  // namespace

Gaps explain_gaps(const Trace& trace, const Locator& locator, const Phases& phases) {
  GapLedger ledger(trace, locator, phases);
  Nanos busy_until = 0;
  for (const DeviceOp& op : trace.device_ops) {
    if (op.start > busy_until) ledger.add({busy_until, op.start}, &op);
    busy_until = std::max(busy_until, op.end);
  }
  if (!trace.device_ops.empty()) ledger.add({busy_until, trace.wall}, nullptr);
  return ledger.finish();
}

}  // namespace hotstep
