#include "rules/shared/sync_fixes.h"

namespace hotstep {

std::string_view fix_for(SyncPattern pattern) {
  switch (pattern) {
    case SyncPattern::kStepLookup:
      return "Call scheduler.set_begin_index(0) after set_timesteps(), so that it need not search for its step.";
    case SyncPattern::kExplicit:
      return "Remove the synchronize call. To time device work, use torch.cuda.Event and read it after the run.";
    case SyncPattern::kScaler:
      return "GradScaler reads its state on the host. Use an optimizer with fused=True, or bfloat16 with no scaler.";
    case SyncPattern::kShape:
      return "The result's shape depends on the data. Keep it fixed with torch.where(mask, a, b) or masked_fill, or "
             "work the indices out on the host.";
    case SyncPattern::kGather:
      return "Use torch.stack(values) in place of torch.tensor(values) on a list of device scalars.";
    case SyncPattern::kConstant:
      return "Build this constant once and keep it on the device, or fill it there with torch.full or torch.ones.";
    case SyncPattern::kUpload:
      return "Move the tensor to the device once and keep it there, or copy it from pinned memory with "
             "non_blocking=True. A 0-d host tensor needs no move for arithmetic.";
    case SyncPattern::kBranch:
      return "Python branches on a device value. Select with torch.where, or decide from a value that the host already "
             "has.";
    case SyncPattern::kSize:
      return "A device value is used as a size. Compute the size on the host, from shapes or arguments.";
    case SyncPattern::kIndex:
      return "A device scalar is used as an index or a bound. Keep it as a Python int, or index a device tensor with a "
             "1-d tensor.";
    case SyncPattern::kPrint: return "Printing reads the tensor. Collect the tensors, and print them after the loop.";
    case SyncPattern::kLinearAlgebra:
      return "This operator reads its error code on the host. Use its _ex form where there is one, such as "
             "torch.linalg.solve_ex, or solve a small system on the host.";
    case SyncPattern::kHostIndex:
      return "The index is a list or a host tensor, and is uploaded each time. Use a slice, or keep the index on the "
             "device.";
    case SyncPattern::kAssign:
      return "The value is uploaded each time. Use fill_ or index_fill_ for a number, or keep the value on the device.";
    case SyncPattern::kScalar:
      return "Keep the value on the device, or keep a copy on the host. To log it, collect tensors and read them at "
             "the end.";
    case SyncPattern::kDownload: break;
  }
  return "Keep the data on the device, or copy it to pinned memory with non_blocking=True and read it later.";
}

}  // namespace hotstep
