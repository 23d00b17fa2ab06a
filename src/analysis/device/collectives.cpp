#include "analysis/device/collectives.h"

#include <fmt/format.h>

#include "import/names/names.h"

namespace hotstep {

std::vector<Collective> find_collectives(const Analysis& analysis) {
  const Trace& trace = analysis.trace;
  std::vector<Collective> found;
  std::map<StreamId, std::size_t>
      streams;  // Their ids differ from rank to rank, and their order of first use does not.
  for (const DeviceOp& op : trace.device_ops) {
    if (op.kind != WorkKind::kCommunication) continue;
    const std::size_t stream = streams.try_emplace(op.stream, streams.size() + 1).first->second;
    const std::optional<std::size_t> step =
        known(op.launch) ? analysis.loop.step_at(trace.calls[op.launch].start) : std::nullopt;
    found.push_back({op.interval(),
                     known(op.group) ? std::string(trace.text(op.group)) : fmt::format("stream {}", stream),
                     short_kernel_name(trace.text(op.name)), step});
  }
  if (!found.empty()) return found;
  for (const HostSpan& span : analysis.landmarks.host_collectives)
    found.push_back({span, "gloo", std::string(trace.text(span.name)), analysis.loop.step_at(span.start),
                     trace.is(span.name, Tag::kPointToPoint)});
  return found;
}

std::optional<Nanos> exposed_on_host(const Analysis& analysis) {
  const IntervalSet gloo = time_of(analysis.landmarks.host_collectives);
  if (gloo.empty()) return std::nullopt;
  IntervalSet computing;
  const SpanTable& operators = analysis.trace.operators;
  for (const SpanId id : operators.of_thread[analysis.locator.main_thread()]) {
    if (analysis.trace.is(operators.name[id], Tag::kAten)) computing.append(operators.interval(id));
  }
  return gloo.length() - gloo.overlap(computing);
}

}  // namespace hotstep
