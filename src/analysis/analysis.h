// Everything that is measured of one trace, before any judgement.
#pragma once

#include "analysis/copies.h"
#include "analysis/efficiency/efficiency.h"
#include "analysis/gaps.h"
#include "analysis/idle_code.h"
#include "analysis/labels.h"
#include "analysis/memory.h"
#include "analysis/start_up.h"
#include "analysis/step_times.h"
#include "analysis/syncs.h"
#include "analysis/totals.h"

namespace hotstep {

struct AnalysisOptions {
  std::string step_marker;
  std::vector<PhaseRule> phases;
  unsigned threads = 1;
  PeakOverride peaks;
  const Audit* audit = nullptr;  // Of the same work.
};

// Refers to its trace, and its parts refer to each other, so it stays where it was made.
struct Analysis {
  Analysis(const Trace& analysed, const AnalysisOptions& options);
  Analysis(const Analysis&) = delete;
  Analysis& operator=(const Analysis&) = delete;

  [[nodiscard]] bool has_device() const { return !trace.device_ops.empty(); }
  // Whether device work can be credited to the host code that launched it.
  [[nodiscard]] bool has_launches() const { return has_device() && submissions.mostly_linked(); }

  const Trace& trace;
  Locator locator;
  Submissions submissions;
  Waits waits;
  Launches launches;
  WorkloadMeter meter;
  Landmarks landmarks;
  Loop loop;
  Phases phases;
  HostSpans start_up;
  StepTimes steps;
  Syncs syncs;
  DeviceUse device;
  Gaps gaps;
  std::vector<PoolUse> memory;
  std::vector<LabelNode> labels;
  std::vector<OperatorTotal> operators;
  std::vector<KernelTotal> kernels;
  PythonTime python;
  Efficiency efficiency;
  std::vector<CopyGroup> copies;
  std::vector<IdleCode> idle_code;
};

}  // namespace hotstep
