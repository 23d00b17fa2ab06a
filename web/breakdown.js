/** Parts that add up to the wall time. @param {Json} trace @returns {Part[]} */
function deviceParts({ device, idle }) {
  if (device.busy_us == null) return [];
  /** @param {string} cause */
  const idleFor = (cause) =>
    idle.reduce(
      (/** @type {number} */ sum, /** @type {Json} */ row) => sum + (row.cause === cause ? row.idle_us : 0),
      0,
    );
  const communication = device.exposed_communication_us;
  // A long list of idle places is cut short, and what it loses is the host's.
  const host = device.idle_us - device.unknown_us - idleFor("queued");
  return [
    { name: "compute", value: device.compute_us, colour: colourFor("compute") },
    { name: "communication", value: communication, colour: colourFor("communication") },
    { name: "copies", value: device.busy_us - device.compute_us - communication, colour: colourFor("copy") },
    { name: "idle, waiting for the host", value: host, colour: colourFor("host") },
    { name: "idle, with work queued", value: idleFor("queued"), colour: colourFor("queued") },
    { name: "unknown", value: device.unknown_us, colour: colourFor("unknown") },
  ].filter((part) => part.value > 0.01);
}

/** @param {Maybe<Json>} path @returns {Part[]} */
function pathParts(path) {
  const kinds = ["compute", "communication", "copy", "host", "latency", "unexplained"];
  return kinds.map((name) => ({ name, value: path?.[`${name}_us`], colour: colourFor(name) }));
}

/** @param {Json} trace */
function breakdownSection(trace) {
  const onDevice = trace.device.busy_us != null;
  const phases = table(trace.phases, [
    column("Phase", "name"),
    column("Calls", "calls", { format: (calls) => (calls ? formatNumber(calls) : "–") }),
    timeColumn("Host", "host_us", "orange"),
    timeColumn("Blocked", "blocked_us"),
    timeColumn("Device", "device_us", "blue"),
    countColumn("Kernels", "kernels"),
  ]);
  const idle = table(trace.idle, [
    codeColumn("While the host was in", placeName),
    codeColumn("Operator", "op"),
    column("Phase", "phase"),
    column("Cause", "cause"),
    timeColumn("Device idle", "idle_us", "orange"),
  ]);
  const path = table(onDevice ? trace.replay?.critical_path.parts : null, [
    codeColumn("Place", placeName),
    column("Kind", "kind"),
    timeColumn("On the path", "time_us", "accent"),
  ]);
  const [traced, unprofiled] = trace.profiler_cost.taken_out ? [", as traced", ", without the profiler"] : ["", ""];
  return section(
    "breakdown",
    "Wall time",
    sideBySide(
      card(`On the device${traced}`, shares(deviceParts(trace))),
      onDevice && card(`On the critical path${unprofiled}`, shares(pathParts(trace.replay?.critical_path))),
    ),
    card(null, tabs({ Phases: phases, "Idle time": idle, "Critical path": path })),
  );
}
