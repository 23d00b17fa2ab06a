#pragma once

#include <string>
#include <string_view>

namespace hotstep {

// As a C++ symbol or type, or else as it is.
[[nodiscard]] std::string demangled(std::string_view name);

// A kernel's name without its return type, namespaces, parameters and template arguments, but with the functor that
// tells one generic kernel from another: "vectorized_elementwise_kernel<GeluCUDAKernelImpl>".
[[nodiscard]] std::string short_kernel_name(std::string_view name);

}  // namespace hotstep
