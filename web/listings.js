// The long tables of a trace, and pasted ones.

/** @param {Json} trace */
function listingsSection(trace) {
  const operators = table(trace.operators, [
    codeColumn("Operator", "name"),
    countColumn("Calls", "calls"),
    timeColumn("Self host", "self_us", "orange"),
    timeColumn("Total host", "total_us"),
    timeColumn("Self device", "self_device_us", "blue"),
  ]);
  const kernels = table(trace.kernels, [
    codeColumn("Kernel", "name"),
    codeColumn("Longest from", (row) => row.longest_from?.op ?? placeName(row.longest_from ?? {})),
    column("Kind", "kind"),
    countColumn("Calls", "calls"),
    timeColumn("Mean", (row) => row.total_us / row.calls),
    timeColumn("Total", "total_us", "blue"),
  ]);
  const syncs = table(trace.syncs, [
    codeColumn("Sync at", placeName),
    codeColumn("Operator", "op"),
    column("In loop", (row) => yesOrNo(row.in_loop)),
    countColumn("Count", "count"),
    timeColumn("Blocked", "blocked_us", "red"),
  ]);
  const python = table(trace.python, [
    codeColumn("Place", placeName),
    timeColumn("Outside operators", "self_us", "orange"),
  ]);
  const labels = table(trace.labels, [
    codeColumn("Label", (row) => `${"· ".repeat(row.depth)}${row.name}`),
    countColumn("Calls", "calls"),
    timeColumn("Self", "self_us"),
    timeColumn("Total", "total_us", "orange"),
    timeColumn("Device", "device_us", "blue"),
  ]);
  const panels = { Operators: operators, Kernels: kernels, Syncs: syncs, Python: python, Labels: labels };
  return section("tables", "Tables", card(null, tabs(panels)));
}

/** @param {Maybe<Json[]>} tables */
function pastedSection(tables) {
  const cards = tables?.map((one) => {
    const rows = table(one.rows, [
      codeColumn("Name", "name"),
      codeColumn("Group", "group"),
      countColumn("Calls", "calls"),
      timeColumn("Self CPU", "self_cpu_us", "orange"),
      timeColumn("CPU total", "cpu_total_us"),
      timeColumn("Self device", "self_device_us", "blue"),
      timeColumn("Device total", "device_total_us"),
      bytesColumn("Self CPU memory", "self_cpu_memory_bytes"),
      bytesColumn("Self device memory", "self_device_memory_bytes"),
    ]);
    return card(`The table at line ${one.line}`, el("p", "muted", capitalised(one.summary)), rows);
  });
  return section("pasted", "Pasted tables", cards);
}
