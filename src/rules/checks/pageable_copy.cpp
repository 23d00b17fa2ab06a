#include <fmt/format.h>

#include "rules/copy_text.h"
#include "rules/registry.h"

namespace hotstep::rules {
namespace {

Findings find_pageable_copy(const Evidence& evidence) {
  Findings findings;
  for (const CopyGroup& copies : evidence.analysis.copies) {
    if (evidence.share(copies.exposed) < 1) break;
    const auto covers_it = [&](const Finding& other) {
      return other.rule == kRepeatedCopy.id && other.place == copies.place;
    };
    if (copies.count < 2 || 2 * copies.pageable_time < copies.time || std::ranges::any_of(evidence.earlier, covers_it))
      continue;
    findings.push_back({
        .title = fmt::format("Copies {} pageable memory{}",
                             copies.direction == CopyDirection::kToDevice ? "from" : "to", evidence.in(copies.place)),
        .place = copies.place,
        .observed = copies.exposed,
        .evidence = describe_copies(copies),
        .fix = "Use pinned memory (pin_memory=True on the DataLoader or the tensor), and copy with non_blocking=True.",
        .unpriced = "the trace does not show this machine's bandwidth for pinned memory",
    });
  }
  return findings;
}

}  // namespace

const Rule kPageableCopy{
    .id = "pageable-copy",
    .what = "Copies between the device and pageable host memory leave 1% of the run or more with no compute.",
    .why = "The driver stages such a copy through a pinned buffer, which is slower and holds up the host.",
    .fix = "Use pinned memory and non_blocking=True.",
    .silent = "A single copy, such as the final result. ROCm traces do not say which memory is pageable.",
    .find = find_pageable_copy,
};

}  // namespace hotstep::rules
