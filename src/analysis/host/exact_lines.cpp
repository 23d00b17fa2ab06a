#include "analysis/host/syncs.h"

#include <map>

namespace hotstep {
namespace {

using Calls = std::vector<const AuditedCall*>;

// A trace's paths have lost their import-path prefix.
bool is_in(const SourceLine& site, const NameInfo& frame) {
  return site.function == frame.function && site.line >= frame.line &&
         (site.file == frame.file || site.file.ends_with("/" + std::string(frame.file)));
}

std::uint32_t only_line_of(std::string_view op, const Calls& calls) {
  std::uint32_t line = 0;
  for (const AuditedCall* call : calls) {
    if (call->op != op) continue;
    if (line != 0 && line != call->site->line) return 0;
    line = call->site->line;
  }
  return line;
}

}  // namespace

void add_exact_lines(const Trace& trace, const Audit& audit, std::span<PlacedSync> syncs) {
  std::map<StringId, std::vector<PlacedSync*>> by_frame;
  for (PlacedSync& sync : syncs) {
    if (known(sync.place.frame)) by_frame[sync.place.frame].push_back(&sync);
  }
  for (const auto& [frame, traced] : by_frame) {
    Calls distinct;
    Calls in_order;
    std::vector<std::uint8_t> is_here;
    for (const AuditedCall& call : audit.calls) {
      if (is_here.emplace_back(call.blocks && call.site && is_in(*call.site, trace.names[frame])) != 0)
        distinct.push_back(&call);
    }
    if (distinct.empty()) continue;
    for (const std::size_t at : audit.order) {
      if (is_here[at] != 0) in_order.push_back(&audit.calls[at]);
    }
    const bool same_story = std::ranges::equal(traced, in_order, [&](const PlacedSync* sync, const AuditedCall* call) {
      return trace.text(sync->op) == call->op;
    });
    for (std::size_t at = 0; at < traced.size(); ++at) {
      std::uint32_t& line = traced[at]->place.exact_line;
      if (line == 0) line = same_story ? in_order[at]->site->line : only_line_of(trace.text(traced[at]->op), distinct);
    }
  }
}

}  // namespace hotstep
