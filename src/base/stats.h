#pragma once

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <optional>
#include <span>
#include <vector>

namespace hotstep {

// The sample at `rank` (0 to 1) of the sorted samples, rounded to the nearest one.
template <class T>
[[nodiscard]] std::optional<T> quantile(std::vector<T> samples, double rank) {
  if (samples.empty()) return std::nullopt;
  const auto index = std::min(samples.size() - 1, static_cast<std::size_t>(rank * static_cast<double>(samples.size())));
  std::ranges::nth_element(samples, samples.begin() + static_cast<std::ptrdiff_t>(index));
  return samples[index];
}

template <class T>
[[nodiscard]] std::optional<T> median(std::vector<T> samples) {
  return quantile(std::move(samples), 0.5);
}

// The median as a report shows it: of an even number of samples, the mean of the middle two.
template <class T>
[[nodiscard]] std::optional<T> true_median(std::vector<T> samples) {
  if (samples.empty()) return std::nullopt;
  std::ranges::sort(samples);
  return std::midpoint(samples[(samples.size() - 1) / 2], samples[samples.size() / 2]);
}

template <class Part, class Whole>
[[nodiscard]] constexpr double percent(Part part, Whole whole) {
  return whole > 0 ? 100.0 * static_cast<double>(part) / static_cast<double>(whole) : 0.0;
}

// "Mostly", where a tie counts and where it does not.
[[nodiscard]] constexpr bool at_least_half(auto part, auto whole) { return 2 * part >= whole; }
[[nodiscard]] constexpr bool over_half(auto part, auto whole) { return 2 * part > whole; }

[[nodiscard]] inline double per_step(std::size_t count, std::size_t steps) {
  return steps == 0 ? 0 : static_cast<double>(count) / static_cast<double>(steps);
}

template <class T>
[[nodiscard]] std::span<const T> first(const std::vector<T>& items, std::size_t most) {
  return std::span(items).first(std::min(most, items.size()));
}

}  // namespace hotstep
