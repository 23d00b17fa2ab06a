// What recording one event cost, read from events that do next to nothing. docs/profiler.md has the evidence.
#pragma once

#include <optional>

#include "model/trace.h"

namespace hotstep::profiler {

// Each is absent where the trace cannot show it: it has too few such events, or its clock is too coarse.
struct EventCosts {
  std::optional<Nanos> per_operator;  // A label and a memory event cost about as much.
  std::optional<Nanos> per_python_call;
  Nanos inside_builtin = 0;  // The part of a Python call's cost that lies between its own two stamps.
  // How long a mere view takes, where that shows a recorder far costlier than any that the estimate was fitted on, such
  // as one that takes a stack at each operator.
  std::optional<Nanos> slow_view;

  [[nodiscard]] EventCosts scaled(double factor) const;
};

[[nodiscard]] EventCosts measure_event_costs(const Trace& trace);

}  // namespace hotstep::profiler
