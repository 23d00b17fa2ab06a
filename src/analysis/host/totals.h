// Time by operator, by kernel, and by Python function outside any operator.
#pragma once

#include "analysis/place.h"

namespace hotstep {

struct OperatorTotal {
  StringId name = kNone<StringId>;
  std::size_t calls = 0;
  Nanos own = 0;
  Nanos total = 0;   // A call inside another of the same name is not counted twice.
  Nanos device = 0;  // Of the work that it launched itself.
};

struct KernelTotal {
  StringId name = kNone<StringId>;
  WorkKind kind = WorkKind::kCompute;
  std::size_t calls = 0;
  Nanos time = 0;
  Origin origin;  // Of its longest run.
};

struct PlaceTime {
  Place place;
  Nanos time = 0;
};

// The main thread's time outside operators and runtime calls.
struct PythonTime {
  Nanos total = 0;
  Nanos in_operators = 0;
  std::vector<PlaceTime> places;  // Longest first.
};

[[nodiscard]] std::vector<OperatorTotal> total_operators(const Trace& trace);                      // By own time.
[[nodiscard]] std::vector<KernelTotal> total_kernels(const Trace& trace, const Locator& locator);  // By time.
[[nodiscard]] PythonTime total_python(const Trace& trace, const Locator& locator);

}  // namespace hotstep
