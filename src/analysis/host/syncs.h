// The user's host-device syncs, grouped by where they are made.
#pragma once

#include "analysis/host/waits.h"
#include "analysis/loop/steps.h"
#include "model/audit.h"

namespace hotstep {

// One sync. A copy and the synchronize call that completes it are one.
struct Sync {
  CallId first_call;
  CallId last_call;
  Interval time;
  std::size_t group = 0;
};

struct SyncGroup {
  Place place;
  StringId op = kNone<StringId>;  // The operator that Python called or, outside any, the runtime call.
  bool in_loop = false;
  bool is_explicit = false;  // A synchronize call that no operator made.
  CopyDirection direction = CopyDirection::kUnknown;
  std::size_t count = 0;
  std::size_t steps = 0;  // How many steps have at least one.
  Nanos blocked = 0;
};

struct Syncs {
  std::vector<Sync> list;         // By start.
  std::vector<SyncGroup> groups;  // Those in the loop first, then by time blocked.
  std::size_t in_loop = 0;
  std::size_t steps_with_sync = 0;
};

// Leaves out the sync with which the profiler ends its recording. The groups of `numbered_like` keep their positions.
[[nodiscard]] Syncs find_syncs(const Trace& trace, const Locator& locator, const Waits& waits, const Loop& loop,
                               const Audit* audit, const Syncs* numbered_like = nullptr);

struct PlacedSync {
  Place place;
  StringId op = kNone<StringId>;
};

// Most traces name only the function that a sync was made in. An audit of the same work knows the line.
// `syncs` are in the order in which they happened. Where the audit leaves a choice, the place stays as it is.
void add_exact_lines(const Trace& trace, const Audit& audit, std::span<PlacedSync> syncs);

}  // namespace hotstep
