// The words that text and JSON output share.
#pragma once

#include <span>
#include <string_view>

#include "analysis/replay/critical_path.h"

namespace hotstep {

[[nodiscard]] std::string_view name_of(Vendor vendor);
[[nodiscard]] std::string_view name_of(StepSource source);
[[nodiscard]] std::string_view name_of(IdleCause cause);
[[nodiscard]] std::string_view name_of(CopyDirection direction);
[[nodiscard]] std::string_view name_of(WorkKind kind);

[[nodiscard]] inline double per_step(std::size_t count, std::size_t steps) {
  return steps == 0 ? 0 : static_cast<double>(count) / static_cast<double>(steps);
}

template <class T>
[[nodiscard]] std::span<const T> first(const std::vector<T>& items, std::size_t most) {
  return std::span(items).first(std::min(most, items.size()));
}

}  // namespace hotstep
