// Device operations in the order in which the host handed them over.
#pragma once

#include <span>
#include <vector>

#include "model/trace.h"

namespace hotstep {

// An operation whose launch was not recorded is placed before the first call that it must have preceded.
class Submissions {
 public:
  explicit Submissions(const Trace& trace);

  [[nodiscard]] std::span<const DeviceOpId> unlinked_before(CallId call) const { return slots(2 * row(call), 1); }
  [[nodiscard]] std::span<const DeviceOpId> launched_by(CallId call) const { return slots(2 * row(call) + 1, 1); }
  [[nodiscard]] std::span<const DeviceOpId> unlinked_at_end() const { return slots(first_.size() - 2, 1); }
  // All that these calls launched, with any unlinked operations among them.
  [[nodiscard]] std::span<const DeviceOpId> during(IdRange<CallId> calls) const {
    return calls.empty() ? std::span<const DeviceOpId>{} : slots(2 * calls.first + 1, 2 * calls.size() - 1);
  }

  // Operations with no launch, other than those queued before the window.
  [[nodiscard]] std::size_t unlinked() const { return unlinked_; }
  // Whether enough device work has a launch to say which host code it belongs to.
  [[nodiscard]] bool mostly_linked() const { return mostly_linked_; }

 private:
  [[nodiscard]] std::span<const DeviceOpId> slots(std::size_t first, std::size_t count) const {
    return std::span(order_).subspan(first_[first], first_[first + count] - first_[first]);
  }

  std::vector<DeviceOpId> order_;
  std::vector<std::uint32_t> first_;  // Two slots for each call, and one for the end.
  std::size_t unlinked_ = 0;
  bool mostly_linked_ = true;
};

// The last operation handed to each stream, as a sweep over the calls goes on.
class StreamTails {
 public:
  explicit StreamTails(const Trace& trace) : trace_(trace), last_(trace.streams.size(), kNone<DeviceOpId>) {}

  void push(DeviceOpId op);
  [[nodiscard]] DeviceOpId of(StreamId stream) const { return known(stream) ? last_[stream] : kNone<DeviceOpId>; }
  // The streams used most lately. Their number is capped, so that no sweep is quadratic.
  [[nodiscard]] std::span<const StreamId> active() const { return active_; }

 private:
  const Trace& trace_;
  Column<StreamId, DeviceOpId> last_;
  std::vector<StreamId> active_;
};

}  // namespace hotstep
