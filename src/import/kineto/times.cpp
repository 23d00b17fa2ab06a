#include "import/kineto/times.h"

#include <type_traits>
#include <unordered_map>

#include "base/error.h"

namespace hotstep::kineto {
namespace {

constexpr Nanos kHour = 3600 * kSecond;
constexpr Nanos kDay = 24 * kHour;

template <class Row>
constexpr bool kOnDevice = std::is_same_v<std::remove_cvref_t<Row>, DeviceRow>;

template <class Visit>
void for_each_span(StagedRows& rows, const Visit& visit) {
  rows.for_each_span_list([&](auto& list) {
    for (auto& span : list) {
      if constexpr (kOnDevice<decltype(span)>) {
        if (span.unusable) continue;
      }
      visit(span);
    }
  });
}

void note(StagedRows& rows, Fault fault, const SpanRow& span) {
  rows.faults.note(fault, [&] { return quoted_name(rows.strings[span.name]); });
}

struct Extent {
  Nanos first_start = kForever;
  Nanos first_host_start = kForever;
  Nanos first_positive_start = kForever;
  Nanos last_start = -kForever;
  Nanos last_end = -kForever;
  bool any_negative_duration = false;

  template <class Row>
  void add(const Row& span) {
    if (!kOnDevice<Row>) first_host_start = std::min(first_host_start, span.start);
    first_start = std::min(first_start, span.start);
    if (span.start > 0) first_positive_start = std::min(first_positive_start, span.start);
    last_start = std::max(last_start, span.start);
    last_end = std::max(last_end, span.end);
    any_negative_duration |= span.end < span.start;
  }
};

Extent measure(StagedRows& rows) {
  Extent extent;
  for_each_span(rows, [&](const auto& span) { extent.add(span); });
  return extent;
}

// The times at which a span of this trace can start.
Interval plausible_starts(StagedRows& rows, const Extent& extent) {
  Interval plausible{extent.first_start, extent.last_start + 1};
  if (extent.first_start <= 0 && extent.last_start > 0) {
    // Times that count from the trace's own start begin at zero too, but go on soon after.
    const Nanos silence = extent.first_positive_start;
    const Nanos rest = extent.last_start - silence;
    if (silence > kSecond && silence / (silence > kHour ? 2 : 100) > rest) plausible.start = silence;
  }
  if (plausible.length() <= kHour) return plausible;

  // Grow the bulk of the starts outward until a silence far longer than the bulk itself.
  std::vector<Nanos> starts;
  for_each_span(rows, [&](const SpanRow& span) {
    if (plausible.holds(span.start)) starts.push_back(span.start);
  });
  std::ranges::sort(starts);
  std::size_t low = starts.size() / 2;
  std::size_t high = low;
  const auto joins = [&](Nanos silence) {
    return silence <= kHour || (silence <= kDay && silence / 100 <= starts[high] - starts[low]);
  };
  while (high + 1 < starts.size() && joins(starts[high + 1] - starts[high])) ++high;
  while (low > 0 && joins(starts[low] - starts[low - 1])) --low;
  return {starts[low], std::min(starts[high], starts[low] + 30 * kDay) + 1};
}

void set_strays_aside(StagedRows& rows, Interval plausible) {
  rows.for_each_span_list([&](auto& list) {
    std::erase_if(list, [&](const auto& span) {
      if (plausible.holds(span.start)) return false;
      note(rows, Fault::kStrayStart, span);
      return !kOnDevice<decltype(span)>;
    });
  });
  for (DeviceRow& op : rows.device_ops) op.unusable = !plausible.holds(op.start);
}

// The latest time at which a span can end. A hung job really can have one long last span, but then the profiler's
// window, or a host wait beside the device work, lasts as long.
Nanos latest_plausible_end(StagedRows& rows, const Extent& extent) {
  const Nanos started = extent.last_start - extent.first_start;
  Nanos limit = extent.last_start + std::clamp(100 * std::min(started, kDay), 60 * kSecond, kDay);
  const auto believable = [&](Nanos end) { return end >= extent.last_start && end - extent.last_start < kDay; };

  Nanos window_end = -kForever;
  for (const Interval& window : rows.windows) {
    if (believable(window.end)) window_end = std::max(window_end, window.end);
  }
  if (window_end != -kForever) limit = window_end + std::max(kSecond, window_end - extent.first_start);
  if (extent.last_end <= limit) return limit;

  Nanos host_end = -kForever;
  Nanos device_end = -kForever;
  for_each_span(rows, [&](const auto& span) {
    Nanos& latest = kOnDevice<decltype(span)> ? device_end : host_end;
    if (believable(span.end)) latest = std::max(latest, span.end);
  });
  const bool agree = device_end != -kForever && host_end != -kForever && std::abs(host_end - device_end) < kSecond;
  return agree ? std::max({limit, host_end, device_end}) : limit;
}

void mend_durations(StagedRows& rows, Nanos latest_end) {
  for_each_span(rows, [&](auto& span) {
    if (span.start <= span.end && span.end <= latest_end) return;
    const bool negative = span.end < span.start;
    note(rows, negative ? Fault::kNegativeDuration : Fault::kEndlessDuration, span);
    if constexpr (kOnDevice<decltype(span)>) {
      span.unusable = true;
    } else {
      span.end = negative ? span.start : kOpenEnd;
    }
  });
}

// A device operation stamped before its own launch will be moved, so it cannot open the trace.
Nanos earliest_trusted_start(StagedRows& rows, const Extent& extent) {
  if (extent.first_host_start == extent.first_start || rows.calls.empty()) return extent.first_start;
  std::unordered_map<std::int64_t, Nanos> early;
  Nanos earliest = extent.first_host_start;
  for (const DeviceRow& op : rows.device_ops) {
    if (op.unusable || op.start >= extent.first_host_start) continue;
    Nanos& start = early.try_emplace(op.correlation, op.start).first->second;
    start = std::min(start, op.start);
  }
  for (const CallRow& call : rows.calls) {
    const auto found = call.correlation == 0 ? early.end() : early.find(call.correlation);
    if (found != early.end() && call.start - found->second > kHarmlessSkew) early.erase(found);
  }
  for (const auto& [correlation, start] : early) earliest = std::min(earliest, start);
  return earliest;
}

}  // namespace

Nanos settle_times(StagedRows& rows) {
  Extent extent = measure(rows);
  const Interval starts = plausible_starts(rows, extent);
  if (!starts.holds(extent.first_start) || !starts.holds(extent.last_start)) {
    set_strays_aside(rows, starts);
    extent = measure(rows);
  }
  if (extent.last_start > kForever - 100 * kDay || extent.first_start < -kForever + 100 * kDay) {
    throw Error("its times are out of range: ts must be in microseconds");
  }
  const Nanos latest_end = latest_plausible_end(rows, extent);
  if (extent.any_negative_duration || extent.last_end > latest_end) mend_durations(rows, latest_end);

  const Nanos origin = earliest_trusted_start(rows, extent);
  Nanos host_end = 0;
  for_each_span(rows, [&](auto& span) {
    span.start -= origin;
    if (span.end != kOpenEnd) span.end -= origin;
    if (!kOnDevice<decltype(span)>) host_end = std::max(host_end, span.end == kOpenEnd ? span.start : span.end);
  });
  const Interval recording{origin - kHour, latest_end + kHour};
  std::erase_if(rows.memory, [&](const MemoryRow& change) {
    if (recording.holds(change.event.time)) return false;
    rows.faults.note(Fault::kStrayStart, [] { return quoted_name("[memory]"); });
    return true;
  });
  for (MemoryRow& change : rows.memory) change.event.time -= origin;
  for (Interval& full : rows.queue_full) {
    full = clip({std::min(full.start, recording.end), full.end}, recording);
    full = {full.start - origin, full.end - origin};
  }
  return host_end;
}

}  // namespace hotstep::kineto
