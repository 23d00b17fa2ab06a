#include "import/timeline/stages.h"

#include <set>

namespace hotstep::timeline {
namespace {

LoggedKind kind_of(DeviceCategory category) {
  if (category == DeviceCategory::kGaudi) return LoggedKind::kGaudiWork;
  return category == DeviceCategory::kMtia ? LoggedKind::kUnattachedWork : LoggedKind::kWork;
}

void add_overlays(const Rows& rows, Interval plausible, EventLog& log) {
  std::set<std::tuple<StringId, LaneId, Nanos>> hidden;
  for (const OverlayRow& row : rows.overlays) {
    Interval time{row.start - rows.origin, row.end - rows.origin};
    if (!plausible.holds(time.start) || !plausible.holds(time.end) || time.end < time.start) continue;
    if (row.hides) hidden.emplace(row.name, row.lane, time.start);
    // The writer pads a device annotation, so that viewers draw it around its kernels.
    if (row.kind == LoggedKind::kDeviceAnnotation && rows.metadata.base_time > 0 && time.length() >= 2)
      time = {time.start + 1, time.end - 1};
    log.events.push_back(
        {time.start, time.end, row.name, row.lane, InputsId{}, row.kind, row.external_id, row.correlation});
  }
  if (!hidden.empty())
    std::erase_if(log.events,
                  [&](const LoggedEvent& one) { return hidden.contains({one.name, one.thread, one.start}); });
}

}  // namespace

EventLog make_log(const Rows& rows, const Trace& trace, Nanos host_end) {
  EventLog log{.profiled_memory = rows.metadata.profiled_memory || !rows.memory.empty(),
               .version = rows.metadata.torch_version};
  const Interval plausible{-3600 * kSecond, host_end + 3600 * kSecond};
  if (!rows.windows.empty() && plausible.holds(rows.windows.front().start - rows.origin))
    log.profiler_start = rows.windows.front().start - rows.origin;

  log.events.reserve(rows.annotations.size() + rows.frames.size() + rows.operators.size() + rows.calls.size() +
                     rows.device_ops.size() + rows.overlays.size());
  const auto add = [&](const SpanRow& row, LoggedKind kind, std::int64_t external_id, std::int64_t correlation = 0) {
    log.events.push_back({row.start, row.end == kOpenEnd ? row.start : row.end, row.name, row.lane, InputsId{}, kind,
                          external_id, correlation});
  };
  for (const SpanRow& row : rows.annotations) add(row, LoggedKind::kAnnotation, row.detail);
  for (const SpanRow& row : rows.frames) add(row, LoggedKind::kFrame, 0);
  for (const OperatorRow& row : rows.operators) {
    add(row, LoggedKind::kOperator, row.external_id);
    log.events.back().inputs = trace.operator_details[row.detail].inputs;
  }
  for (const CallRow& row : rows.calls) add(row, LoggedKind::kCall, row.external_id, row.correlation);
  for (const DeviceRow& row : rows.device_ops) {
    if (!row.unusable) add(row, kind_of(row.category), row.external_id, row.correlation);
  }
  add_overlays(rows, plausible, log);
  return log;
}

}  // namespace hotstep::timeline
