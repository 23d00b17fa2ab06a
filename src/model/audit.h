// The syncs and uploads that `hotstep audit` saw. It has lines and counts, and no times.
#pragma once

#include <optional>
#include <vector>

#include "model/names.h"
#include "model/site.h"

namespace hotstep {

// Why the host waits, which decides the fix.
enum class SyncPattern : std::uint8_t {
  kScalar,
  kBranch,
  kSize,
  kIndex,
  kPrint,
  kGather,  // A tensor is built from device scalars.
  kShape,
  kLinearAlgebra,
  kDownload,
  kUpload,
  kConstant,
  kHostIndex,
  kAssign,
  kExplicit,
  kScaler,  // GradScaler looks for infinite gradients.
  kStepLookup,
};

struct AuditedCall {
  // One value that was uploaded more than once.
  struct Repeat {
    std::uint64_t count = 0;
    std::int64_t bytes = 0;
  };

  std::optional<SourceLine> site;
  std::string source;
  std::string op;
  std::string direction;  // Empty for an explicit sync.
  SyncPattern pattern = SyncPattern::kScalar;
  std::uint64_t count = 0;
  std::uint64_t steps = 0;  // Of the loops that it ran in.
  bool blocks = true;       // False for a non-blocking upload.
  bool in_loop = false;
  bool compiled = false;
  bool offloading = false;
  bool allowed = false;
  std::vector<Repeat> repeats;
  Tags tags;  // Of its function.
};

struct Audit {
  bool pretended = false;
  bool complete = true;
  bool compiled_ran_eagerly = false;
  std::uint64_t device_calls = 0;
  std::uint64_t steps = 0;
  std::string steps_found_by;
  std::vector<std::pair<std::string, std::uint64_t>> loops;  // The place and the steps of each.
  std::vector<AuditedCall> calls;
  std::vector<std::size_t> order;  // A row of `calls` for each sync, as they happened.
  std::vector<std::string> unused_allowances;
};

}  // namespace hotstep
