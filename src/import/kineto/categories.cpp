// What an event's `cat` means, for every vendor and generation.
#include "import/kineto/event.h"

namespace hotstep::kineto {
namespace {

bool is_torch_annotation(std::string_view name) {
  return starts_with_any(name, {"ProfilerStep#", "enumerate(DataLoader)", "Optimizer."});
}

// Before 2022, and in a bare array, labels share the operators' category.
Category operator_or_label(std::string_view name) {
  const bool is_operator = contains_any(name, {"::", "Backward", "AccumulateGrad", "record_param_comms"}) ||
                           is_any(name, {"detach", "detach_"});
  return is_operator && !is_torch_annotation(name) ? Category::kOperator : Category::kAnnotation;
}

Category categorize_rare(std::string_view category, std::string_view name, std::string_view pid) {
  if (category.empty() || category == "null") {
    return pid == "CUDA functions" ? Category::kKernel : operator_or_label(name);
  }
  if (category == "Operator") return operator_or_label(name);
  if (category == "Runtime" || category.ends_with("_runtime") || category.ends_with("_driver")) return Category::kCall;
  if (category == "Kernel") return Category::kKernel;
  if (is_any(category, {"gpu_memcpy", "Memcpy"})) return Category::kCopy;
  if (is_any(category, {"gpu_memset", "Memset"})) return Category::kMemset;
  if (category == "user_annotation") return Category::kAnnotation;
  if (category == "cuda_sync") return Category::kSyncOverlay;
  if (category == "Trace") return Category::kWindow;
  if (category == "overhead") return name == "Command Buffer Full" ? Category::kQueueFull : Category::kOverhead;
  if (category == "gpu_user_annotation") return Category::kDeviceAnnotation;
  if (is_any(category, {"cuda_event", "xpu_sync"})) return Category::kOverlay;
  if (category == "hpu_op") return Category::kGaudiOp;
  if (category == "mtia_ccp_events")
    return starts_with_any(name, {"event_wait", "event_record"}) ? Category::kMtiaMarker : Category::kMtiaWork;
  return Category::kOther;
}

}  // namespace

Category categorize(std::string_view category, std::string_view name, std::string_view pid) {
  if (category == "python_function") return Category::kFrame;
  if (category == "cuda_runtime") return Category::kCall;
  if (category == "cpu_op") {
    return !name.starts_with("aten::") && is_torch_annotation(name) ? Category::kAnnotation : Category::kOperator;
  }
  if (category == "kernel") return Category::kKernel;
  return categorize_rare(category, name, pid);
}

}  // namespace hotstep::kineto
