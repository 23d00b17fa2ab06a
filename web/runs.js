// Several runs of a pipeline, or several ranks of a job.

/** @param {Json} change */
function describeChange({ change_pct: pct, low_pct: low, high_pct: high, beyond_noise: isClear }) {
  const [mean, from, to] = [pct, low, high].map((value) => formatSigned(value, formatPercent));
  return `${mean}${low == null ? "" : ` (${from} to ${to})`}${isClear ? "" : ", within noise"}`;
}

/** @param {Json} report */
function runsSection({ runs = [], comparisons = [] }) {
  /** @type {Json[]} */
  const all = runs;
  const setUps = all.flatMap((run) => [
    { ...run.pipeline, name: run.name, verdict: run.trace?.verdict.kind },
    ...(run.benchmark?.against ? [run.benchmark.against] : []),
  ]);
  const benchmarks = all.flatMap(({ name, benchmark }) =>
    benchmark?.change ? [{ eager: benchmark.against?.name ?? "eager", compiled: name, change: benchmark.change }] : [],
  );
  const timings = table(setUps, [
    column("Run", "name"),
    column("Mode", "mode"),
    column("Verdict", "verdict"),
    timeColumn("First call", "first_call_us"),
    timeColumn("Median call", (row) => row.calls?.median_us, "blue"),
    timeColumn("Deviation", (row) => row.calls?.deviation_us),
    bytesColumn("Peak memory", "peak_memory_bytes"),
  ]);
  const changes = table(
    [...comparisons, ...benchmarks].filter((pair) => pair.change),
    [
      column("Run", "compiled"),
      column("Compared with", "eager"),
      column("Change, with its 95% interval", (row) => describeChange(row.change)),
      countColumn("Pays after calls", (row) => row.change.pays_after_calls),
    ],
  );
  const older = all
    .slice(0, -1)
    .map((run) => [
      `Findings of ${run.name}`,
      findingList(run.findings, run.trace?.wall_us, run.trace?.replay?.projection),
    ]);
  return section("runs", "Runs", card(null, timings), card("Comparisons", changes), tabs(Object.fromEntries(older)));
}

/** @param {Json} report */
function ranksSection({ ranks, across_ranks: across }) {
  const communication = new Map(across?.communication.map((/** @type {Json} */ one) => [one.rank, one]));
  const each = table(ranks, [
    countColumn("Rank", "rank"),
    column("Verdict", (row) => row.verdict.kind),
    timeColumn("Wall", "wall_us"),
    timeColumn("Compute", (row) => row.device.compute_us, "blue"),
    timeColumn("Exposed communication", (row) => communication.get(row.rank)?.exposed_us, "pink"),
    timeColumn("Waiting for others", (row) => communication.get(row.rank)?.waiting_us),
    timeColumn("Idle", (row) => row.device.idle_us, "orange"),
  ]);
  const lagging = across?.stragglers.filter((/** @type {Json} */ one) => one.lag_us > 0);
  const stragglers = table(lagging, [
    countColumn("Step", "step"),
    countColumn("Last rank", "rank"),
    timeColumn("Lag", "lag_us", "orange"),
  ]);
  const collectives = table(across?.collectives, [
    codeColumn("Collective", "name"),
    column("Group", "group"),
    countColumn("Count", "count"),
    timeColumn("Waiting", "waiting_us", "orange"),
    timeColumn("Transfer", "transfer_us", "pink"),
    countColumn("Last rank", "last_rank"),
  ]);
  return section(
    "ranks",
    "Ranks",
    card(null, each, notes(across?.notes)),
    card(null, tabs({ Collectives: collectives, Stragglers: stragglers })),
  );
}
