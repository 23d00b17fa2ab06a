#include "analysis/device/busy_time.h"

namespace hotstep {
namespace {

// The length of a union of intervals that arrive by start.
class Coverage {
 public:
  void add(Interval next) {
    length_ += std::max<Nanos>(0, next.end - std::max(next.start, reached_));
    reached_ = std::max(reached_, next.end);
  }
  [[nodiscard]] Nanos length() const { return length_; }

 private:
  Nanos length_ = 0;
  Nanos reached_ = -kForever;
};

class Meter {
 public:
  void add(const DeviceOp& op) {
    ++ops_;
    busy_.add(op.interval());
    (op.is_kernel() ? kernel_ : copy_).add(op.interval());
    if (!op.is_kernel()) return;
    ++kernels_;
    (op.kind == WorkKind::kCompute ? compute_ : communication_).add(op.interval());
  }

  [[nodiscard]] DeviceTime read(Nanos wall) const {
    return {.ops = ops_,
            .kernels = kernels_,
            .busy = busy_.length(),
            .idle = wall - busy_.length(),
            .compute = compute_.length(),
            .communication = communication_.length(),
            .copy = copy_.length(),
            .exposed_communication = kernel_.length() - compute_.length(),
            .exposed_copy = busy_.length() - kernel_.length()};
  }

 private:
  std::size_t ops_ = 0;
  std::size_t kernels_ = 0;
  Coverage busy_, kernel_, compute_, communication_, copy_;
};

}  // namespace

DeviceUse measure_device(const Trace& trace) {
  DeviceUse use;
  Meter total;
  Column<DeviceId, Meter> devices(trace.devices.size());
  Column<StreamId, Meter> streams(trace.streams.size());
  for (const DeviceOp& op : trace.device_ops) {
    total.add(op);
    devices[trace.streams[op.stream].device].add(op);
    streams[op.stream].add(op);
    use.busy.append(op.interval());
    if (op.kind == WorkKind::kCompute) use.compute.append(op.interval());
  }
  use.total = total.read(trace.wall);
  for (const Meter& meter : devices) use.devices.push_back(meter.read(trace.wall));
  for (const Meter& meter : streams) use.streams.push_back(meter.read(trace.wall));
  for (const Interval& part : trace.unobserved.parts()) {
    const Interval inside = clip(part, {0, trace.wall});
    use.unknown += inside.length() - use.busy.overlap(inside);
  }
  return use;
}

}  // namespace hotstep
