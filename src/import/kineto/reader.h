// Reads a PyTorch profiler trace (Kineto JSON).
#pragma once

#include "import/kineto/batch.h"
#include "io/source.h"

namespace hotstep::kineto {

[[nodiscard]] bool sniff(std::string_view head);
// Throws Error when `text` holds no usable trace.
[[nodiscard]] Rows read(Source& text, const ReadOptions& options);

}  // namespace hotstep::kineto
