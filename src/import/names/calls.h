// What the names in a trace mean, for every vendor and generation.
#pragma once

#include <string>
#include <string_view>

#include "model/trace.h"

namespace hotstep::kineto {

enum class Category : std::uint8_t {
  kFrame,
  kOperator,
  kAnnotation,
  kCall,
  kKernel,
  kCopy,
  kMemset,
  kMtiaWork,
  kGaudiOp,  // A host call or device work, depending on its process.
  kSyncOverlay,
  kWindow,
  kQueueFull,
  kOverhead,
  kDeviceAnnotation,
  kMtiaMarker,
  kOverlay,
  kOther,
};

[[nodiscard]] Category categorize(std::string_view category, std::string_view name, std::string_view pid);

// Absent for an `overhead` event that is neither the profiler's work nor a cold start.
[[nodiscard]] std::optional<DriverOverhead::Kind> kind_of_overhead(std::string_view name);
[[nodiscard]] CallRole role_of_call(std::string_view name);
[[nodiscard]] Vendor vendor_of_call(std::string_view name);
[[nodiscard]] CopyDirection direction_of_copy(std::string_view name);
[[nodiscard]] bool is_collective_kernel(std::string_view name);
[[nodiscard]] MemoryPool pool_of(std::int32_t device_type, std::int32_t device_index);

}  // namespace hotstep::kineto
