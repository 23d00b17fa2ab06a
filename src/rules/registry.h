#pragma once

#include "rules/rule.h"

namespace hotstep::rules {

extern const Rule kSyncInLoop;
extern const Rule kSyncOutsideLoop;
extern const Rule kInputPipeline;
extern const Rule kCompileInWindow;
extern const Rule kColdStart;
extern const Rule kHostOverhead;
extern const Rule kLaunchBound;
extern const Rule kFragmentedCompile;
extern const Rule kSmallKernels;
extern const Rule kAllocatorCalls;
extern const Rule kRepeatedCopy;
extern const Rule kRepeatedConstant;
extern const Rule kPageableCopy;
extern const Rule kMemoryGrowth;
extern const Rule kSlowFirstStep;
extern const Rule kExposedCommunication;
extern const Rule kSlowOperator;
extern const Rule kHiddenWait;
extern const Rule kManyItems;
extern const Rule kLayoutCopies;
extern const Rule kUnfusedAttention;
extern const Rule kProfilerArtefact;
extern const Rule kGraphBreak;
extern const Rule kRecompile;
extern const Rule kStaticShapes;
extern const Rule kRecompileLimit;
extern const Rule kRepeatedBlocks;
extern const Rule kFutileAutotuning;
extern const Rule kColdCache;
extern const Rule kGraphsSkipped;
extern const Rule kSlowTracing;
extern const Rule kDeviceBound;

}  // namespace hotstep::rules
