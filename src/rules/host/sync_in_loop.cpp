#include "rules/shared/audit_lines.h"
#include "rules/shared/sync_sites.h"

namespace hotstep::rules {
namespace {

Findings find_sync_in_loop(const Evidence& evidence) {
  Findings findings;
  for (const SyncSite& site : sync_sites(evidence, true)) findings.push_back(sync_finding(evidence, site));
  return findings;
}

Findings audit_sync_in_loop(const AuditedLines& lines) {
  Findings findings;
  for (const AuditedLine& line : lines.syncs) {
    if (line.first().in_loop && !line.first().allowed) findings.push_back(finding_on(line));
  }
  return findings;
}

}  // namespace

extern const Rule kSyncInLoop{
    .id = "sync-in-loop",
    .what = "The host waits for the device inside a step. Every site is listed, however cheap.",
    .why =
        "The launch queue drains, so the device idles until the host has refilled it. The cost is that idle time, not "
        "the wait: a host that is blocked on a busy device loses nothing. A sync also breaks a compiled graph and "
        "rules out CUDA graphs.",
    .fix =
        "Keep the value on the device, or keep a copy on the host. The finding names the fix for its pattern. A wait "
        "that offloading or a cache needs is marked as by design, with the option that eases it and no saving.",
    .silent =
        "The same operators on host tensors, non-blocking copies, waits between streams, and the profiler's closing "
        "sync.",
    .find = find_sync_in_loop,
    .find_in_audit = audit_sync_in_loop,
};

}  // namespace hotstep::rules
