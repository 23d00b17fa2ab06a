#include "import/manifest/audit.h"

#include <array>

#include "base/error.h"
#include "import/json/walk.h"

namespace hotstep {
namespace {

using json::member;
using json::text_of;

std::uint64_t count_of(std::string_view token) {
  constexpr std::int64_t kMost = std::int64_t{1} << 30;
  const std::optional<std::int64_t> count = json::to_integer(token);
  if (!count || *count < 0 || *count > kMost) throw Error("its manifest is damaged: a count in the audit is no count");
  return static_cast<std::uint64_t>(*count);
}

SyncPattern pattern_of(std::string_view word) {
  // In the order of SyncPattern.
  constexpr std::array<std::string_view, 15> kWords{"scalar",   "branch",     "size",   "index",    "print",
                                                    "gather",   "shape",      "linalg", "download", "upload",
                                                    "constant", "host-index", "assign", "explicit", "scaler"};
  const auto* const found = std::ranges::find(kWords, word);
  return found == kWords.end() ? SyncPattern::kScalar : static_cast<SyncPattern>(found - kWords.begin());
}

AuditedCall read_call(std::string_view object, std::uint64_t all_steps) {
  const auto is = [&](std::string_view key) { return member(object, key) == "true"; };
  AuditedCall call{.source = text_of(member(object, "source")),
                   .op = text_of(member(object, "op")),
                   .direction = text_of(member(object, "direction")),
                   .pattern = pattern_of(text_of(member(object, "pattern"))),
                   .count = count_of(member(object, "count")),
                   .steps = member(object, "steps").empty() ? all_steps : count_of(member(object, "steps")),
                   .blocks = is("blocks"),
                   .in_loop = is("in_loop"),
                   .compiled = is("compiled"),
                   .offloading = is("offloading"),
                   .allowed = is("allowed")};
  if (const std::string file = text_of(member(object, "file")); !file.empty()) {
    call.site = {file, static_cast<std::uint32_t>(count_of(member(object, "line"))),
                 text_of(member(object, "function"))};
  }
  for (const std::string_view pair : json::items(member(object, "repeats"))) {
    if (const std::vector<std::string_view> parts = json::items(pair); parts.size() == 2)
      call.repeats.push_back({count_of(parts[0]), static_cast<std::int64_t>(count_of(parts[1]))});
  }
  return call;
}

}  // namespace

std::optional<Audit> read_audit(std::string_view object) {
  if (!object.starts_with('{')) return std::nullopt;
  Audit audit{.pretended = member(object, "pretended") == "true",
              .complete = member(object, "complete") == "true",
              .compiled_ran_eagerly = member(object, "compiled_ran_eagerly") == "true",
              .device_calls = count_of(member(object, "device_calls")),
              .steps = count_of(member(object, "steps")),
              .steps_found_by = text_of(member(object, "steps_found_by"))};
  for (const std::string_view item : json::items(member(object, "sites")))
    audit.calls.push_back(read_call(item, audit.steps));
  for (const std::string_view item : json::items(member(object, "loops")))
    audit.loops.emplace_back(text_of(member(item, "place")), count_of(member(item, "steps")));
  for (const std::string_view item : json::items(member(object, "order"))) {
    if (audit.order.emplace_back(count_of(item)) >= audit.calls.size())
      throw Error("its manifest is damaged: the audit's order names a site that it lacks");
  }
  for (const std::string_view item : json::items(member(object, "unused_allowances")))
    audit.unused_allowances.push_back(text_of(item));
  return audit;
}

}  // namespace hotstep
