#include "rules/registry.h"

#include <array>

namespace hotstep {

std::span<const Rule* const> all_rules() {
  using namespace rules;
  static constexpr std::array kRules{
      &kSyncInLoop,           &kSyncOutsideLoop,  &kInputPipeline,     &kCompileInWindow, &kColdStart,
      &kHostOverhead,         &kLaunchBound,      &kFragmentedCompile, &kSmallKernels,    &kAllocatorCalls,
      &kRepeatedCopy,         &kRepeatedConstant, &kPageableCopy,      &kMemoryGrowth,    &kSlowFirstStep,
      &kExposedCommunication, &kSlowOperator,     &kHiddenWait,        &kManyItems,       &kLayoutCopies,
      &kUnfusedAttention,     &kProfilerArtefact, &kGraphBreak,        &kRecompile,       &kStaticShapes,
      &kRecompileLimit,       &kRepeatedBlocks,   &kFutileAutotuning,  &kColdCache,       &kGraphsSkipped,
      &kSlowTracing,          &kDeviceBound,
  };
  return kRules;
}

}  // namespace hotstep
