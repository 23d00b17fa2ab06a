#include "import/names/calls.h"

#include <fmt/format.h>

#include "base/text.h"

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

std::optional<DriverOverhead::Kind> kind_of_overhead(std::string_view name) {
  if (is_any(name, {"Activity Buffer Request", "Buffer Flush", "Instrumentation", "Resource"}))
    return DriverOverhead::Kind::kProfiler;
  if (is_any(name, {"Lazy Function Loading", "Runtime Triggered Module Loading", "Driver Compiler"}))
    return DriverOverhead::Kind::kModuleLoading;
  return std::nullopt;
}

CallRole role_of_call(std::string_view name) {
  const auto has = [&](Words parts) { return contains_any(name, parts); };
  if (has({"GraphLaunch"})) return CallRole::kGraphLaunch;
  if (has({"Graph"})) return CallRole::kOther;  // Building a graph, as in cudaGraphAddMemcpyNode.
  if (has({"LaunchKernel", "LaunchCooperativeKernel", "KernelLaunch", "launchKernel"})) return CallRole::kLaunch;
  if (has({"DeviceSynchronize", "CtxSynchronize", "ThreadSynchronize", "synDeviceSync"}) || name == "synchronize") {
    return CallRole::kDeviceSync;
  }
  if (has({"StreamSynchronize", "synchronizeStream", "urQueueFinish", "zeCommandListHostSynchronize",
           "zeCommandQueueSynchronize"})) {
    return CallRole::kStreamSync;
  }
  if (has({"EventSynchronize", "urEventWait", "zeEventHostSynchronize", "zeFenceHostSynchronize"})) {
    return CallRole::kEventSync;
  }
  if (has({"StreamWaitEvent"})) return CallRole::kStreamWaitEvent;
  if (has({"EventRecord"})) return CallRole::kEventRecord;
  if (has({"BeginCapture"})) return CallRole::kBeginCapture;
  if (has({"EndCapture"})) return CallRole::kEndCapture;
  if (has({"Memcpy", "MemCopy", "MemoryCopy"})) {
    const bool blocks = starts_with_any(name, {"cu", "hip"}) && !has({"Async"});
    return blocks ? CallRole::kBlockingCopy : CallRole::kAsyncCopy;
  }
  if (has({"Memset", "USMFill", "MemoryFill"})) return CallRole::kMemset;
  if (has({"Async"})) return CallRole::kOther;  // The stream-ordered allocator neither stalls nor drains.
  if (has({"Malloc", "HostAlloc", "MemAlloc", "HostRegister", "MemCreate", "MemMap", "DeviceAlloc"})) {
    return CallRole::kAllocate;
  }
  return has({"Free", "MemUnmap", "MemRelease", "HostUnregister"}) ? CallRole::kFree : CallRole::kOther;
}

Vendor vendor_of_call(std::string_view name) {
  if (name.starts_with("hip")) return Vendor::kRocm;
  if (name.starts_with("cu")) return Vendor::kCuda;
  if (starts_with_any(name, {"ur", "ze", "piEnqueue"})) return Vendor::kXpu;
  return Vendor::kUnknown;
}

CopyDirection direction_of_copy(std::string_view name) {
  if (contains_any(name, {"HtoD", "H2D", "M2D", "HtoA"})) return CopyDirection::kToDevice;
  if (contains_any(name, {"DtoH", "D2H", "D2M", "AtoH"})) return CopyDirection::kToHost;
  return contains_any(name, {"DtoD", "D2D", "PtoP"}) ? CopyDirection::kOnDevice : CopyDirection::kUnknown;
}

bool is_collective_kernel(std::string_view name) {
  const std::string function = lowercase(name.substr(0, name.find_first_of("<(", 6)));
  return contains_any(function, {"nccl", "rccl", "oneccl", "hccl", "msccl", "nvshmem", "cross_device_reduce",
                                 "allreduce", "all_reduce", "allgather", "all_gather", "reduce_scatter", "deep_ep::"});
}

MemoryPool pool_of(std::int32_t device_type, std::int32_t device_index) {
  const auto on = [&](std::string_view device) {
    return MemoryPool{device_index < 0 ? std::string(device) : fmt::format("{}:{}", device, device_index), false};
  };
  switch (device_type) {
    case 0:
    case 2:
    case 5: return {"cpu", true};
    case 1:
    case 6: return on("cuda");
    case 12: return on("xpu");
    case 13: return on("mps");
    case 15: return on("hpu");
    case 19: return on("mtia");
    default: return on(fmt::format("device{}", device_type));
  }
}

}  // namespace hotstep::kineto
