// What the two sync rules share: all the syncs of one site are one cause, with one fix.
#pragma once

#include "rules/rule.h"

namespace hotstep {

struct SyncSite {
  Place place;
  std::vector<const Sync*> syncs;
  std::vector<std::size_t> groups;
  Nanos blocked = 0;
};

// Leaves out syncs that other rules own: those of the compiler and of the allocator.
[[nodiscard]] std::vector<SyncSite> sync_sites(const Evidence& evidence, bool in_loop);

[[nodiscard]] Finding sync_finding(const Evidence& evidence, const SyncSite& site);

}  // namespace hotstep
