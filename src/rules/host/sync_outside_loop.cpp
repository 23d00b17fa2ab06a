#include "rules/shared/audit_lines.h"
#include "rules/shared/sync_sites.h"

namespace hotstep::rules {
namespace {

constexpr double kNoticeableSavingPct = 0.5;
constexpr std::int64_t kLargestScalarBytes = 64;
constexpr std::int64_t kSmallestResultBytes = 16 << 10;

// When the next kernel is launched, unless a new call of the pipeline comes first.
class NextKernel {
 public:
  explicit NextKernel(const Evidence& evidence) : marks_(evidence.analysis.landmarks) {
    for (const Call& call : evidence.trace.calls) {
      if (known(call.first_op) && evidence.trace.device_ops[call.first_op].is_kernel()) launches_.push_back(call.start);
    }
  }

  [[nodiscard]] bool follows(const Sync& sync) const {
    const auto next = std::ranges::lower_bound(launches_, sync.time.end);
    return next != launches_.end() && !marks_.new_call_in({sync.time.end, *next});
  }

 private:
  const Landmarks& marks_;
  std::vector<Nanos> launches_;
};

// Whether this call of the pipeline still has a step or its decoding ahead.
bool call_goes_on(const Analysis& analysis, Nanos time) {
  const auto step = std::ranges::lower_bound(analysis.loop.steps, time, {}, &Iteration::start);
  if (step == analysis.loop.steps.begin() && !analysis.loop.steps.empty())
    return !analysis.landmarks.new_call_in({time, step->start});
  const std::span<const HostSpan> vae = starting_in(analysis.landmarks.vae, {time, kForever});
  const Nanos next_step = step == analysis.loop.steps.end() ? kForever : step->start;
  return !vae.empty() && vae.front().start < next_step && !analysis.landmarks.new_call_in({time, vae.front().start});
}

Findings find_sync_outside_loop(const Evidence& evidence) {
  const Trace& trace = evidence.trace;
  const NextKernel next_kernel(evidence);
  Findings findings;
  for (const SyncSite& site : sync_sites(evidence, false)) {
    bool holds_up_work = false;
    bool reads_scalar = false;
    bool fetches_result = false;
    for (const Sync* sync : site.syncs) {
      const Call& call = trace.calls[sync->first_call];
      const bool reads = call.direction == CopyDirection::kToHost;
      const std::int64_t bytes = known(call.first_op) ? trace.device_ops[call.first_op].bytes : 0;
      holds_up_work |= next_kernel.follows(*sync);
      reads_scalar |= reads && bytes <= kLargestScalarBytes;
      fetches_result |= reads && bytes >= kSmallestResultBytes && !call_goes_on(evidence.analysis, sync->time.end);
    }
    if (!holds_up_work || fetches_result) continue;
    Finding finding = sync_finding(evidence, site);
    if (!reads_scalar && !finding.by_design) finding.least_saving_pct = kNoticeableSavingPct;
    findings.push_back(std::move(finding));
  }
  return findings;
}

// Moving weights, inputs and results is what a program does outside its loop.
Findings audit_sync_outside_loop(const AuditedLines& lines) {
  using enum SyncPattern;
  Findings findings;
  for (const AuditedLine& line : lines.syncs) {
    const AuditedCall& call = line.first();
    const bool steers =
        std::ranges::count(std::array{kBranch, kSize, kIndex, kGather, kShape, kStepLookup}, line.pattern) > 0;
    if (!call.in_loop && !call.allowed && (steers || call.compiled)) findings.push_back(finding_on(line));
  }
  return findings;
}

}  // namespace

extern const Rule kSyncOutsideLoop{
    .id = "sync-outside-loop",
    .what =
        "Outside the loop, the host waits for the device and then launches more work, as when a device value is used "
        "as a size.",
    .why =
        "The host could have queued the next phase while the device was still busy. After the wait, the device idles "
        "through all of the host's work.",
    .fix = "Compute sizes and branch conditions on the host, and upload constants without blocking.",
    .silent =
        "A wait that fetches a result, and an upload or explicit synchronize that is worth under 0.5% of the run. In "
        "an audit, any plain read or copy: it is listed, but is no finding.",
    .find = find_sync_outside_loop,
    .find_in_audit = audit_sync_outside_loop,
};

}  // namespace hotstep::rules
