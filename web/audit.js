/** @param {Json} audit */
function auditSummary({ syncs_in_loop: count, unknown_because: because }) {
  if (count == null) return `The number of syncs in the loop is unknown: ${because}.`;
  return `${count ? formatNumber(count) : "No"} ${count === 1 ? "sync" : "syncs"} in the loop.`;
}

/** @param {Json} report */
function auditSection({ audit, syncs }) {
  if (!audit) return null;
  const lines = table(syncs, [
    codeColumn("Sync at", placeName),
    codeColumn("Source", "source"),
    codeColumn("Operator", "op"),
    column("In loop", (row) => yesOrNo(row.in_loop)),
    column("Allowed", (row) => yesOrNo(row.allowed || row.by_design)),
    countColumn("Count", "count"),
    countColumn("A step", "per_step"),
  ]);
  const constants = table(audit.constants, [
    codeColumn("Place", placeName),
    codeColumn("Source", "source"),
    countColumn("Count", "count"),
    bytesColumn("A step", "per_step_bytes"),
  ]);
  return section(
    "audit",
    "Audit",
    card(null, el("p", {}, auditSummary(audit)), lines, notes(audit.notes)),
    card("Uploaded in every step", constants),
  );
}
