// Says which moment of one recording stands for which of another recording of the same work.
#pragma once

#include "model/trace.h"

namespace hotstep::join {

// Both clocks agree at the start and end of each operator, label and launch that the two threads share. Between two
// of those, time is scaled.
class ClockMap {
 public:
  ClockMap(const Trace& light, ThreadId light_thread, const Trace& naming, ThreadId naming_thread);

  [[nodiscard]] Nanos to_light(Nanos time) const;
  // Leaves out the stretches in which the light trace did something else. Absent when nothing remains.
  [[nodiscard]] std::optional<Interval> to_light(Interval span) const;

  // Of the light trace's events.
  [[nodiscard]] double matched_pct() const { return matched_pct_; }
  // Rows of the light trace's operators, each with its twin.
  [[nodiscard]] const std::vector<std::pair<SpanId, SpanId>>& operators() const { return operators_; }

 private:
  struct Anchor {
    Nanos naming;
    Nanos light;
    bool differs_before;
  };
  [[nodiscard]] Nanos scale(const Anchor* next, Nanos time) const;

  std::vector<Anchor> anchors_;
  std::vector<std::pair<SpanId, SpanId>> operators_;
  double matched_pct_ = 0;
};

}  // namespace hotstep::join
