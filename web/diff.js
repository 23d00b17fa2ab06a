/** @param {Json} metric @param {Maybe<number>} value */
function formatMetric(metric, value) {
  /** @type {Record<string, (value: Maybe<number>) => string>} */
  const formats = { us: formatTime, s: formatSeconds, pct: formatPercent, bytes: formatBytes };
  return (formats[metric.unit] ?? formatNumber)(value);
}

/** @param {Json[]} metrics */
function metricsTable(metrics) {
  /** @param {string} title @param {string} key */
  const side = (title, key) => column(title, key, { format: formatNumber, cell: (row) => formatMetric(row, row[key]) });
  return table(metrics, [
    column("Metric", "title"),
    side("Before", "before"),
    side("After", "after"),
    column("Change", "change_pct", { format: (pct) => formatSigned(pct, formatPercent) }),
    column("Within noise", (row) => yesOrNo(row.within_noise)),
  ]);
}

/** A missing time means that the other run has no such work. @param {Json[]} changes */
function changesTable(changes) {
  /** @param {Json} row */
  const change = (row) => (row.after_us ?? 0) - (row.before_us ?? 0);
  const most = largest(changes.map((row) => Math.abs(change(row))));
  /** @param {Json} row */
  const cell = (row) => {
    const less = meter([{ name: "less", value: -change(row), colour: "blue" }], most);
    const more = meter([{ name: "more", value: change(row), colour: "orange" }], most);
    return el("div", "with-bar diverging", less, more, el("span", {}, formatSigned(change(row), formatTime)));
  };
  /** @param {Maybe<number>} time */
  const format = (time) => (time == null ? "–" : formatTime(time));
  return table(changes, [
    codeColumn("Name", "name"),
    column("Before", "before_us", { format }),
    column("After", "after_us", { format }),
    column("Change", change, { format, cell }),
  ]);
}

/** @param {Json} diff */
function diffSections(diff) {
  const { fixed, new: added, remaining } = diff.findings;
  const counts = figures([
    ["Fixed", formatNumber(fixed.length)],
    ["New", formatNumber(added.length)],
    ["Remaining", formatNumber(remaining.length)],
  ]);
  const whole = largest(
    [...fixed, ...added, ...remaining].flatMap((one) => [one.saving_us ?? one.observed_us, one.measured_us]),
  );
  return [
    headline(`${diff.before.name} → ${diff.after.name}`, diff.summary, counts, notes(diff.notes)),
    warningsBox(diff.warnings),
    section("metrics", "Metrics", card(null, metricsTable(diff.metrics))),
    section("changes", "Changes", card(null, changesTable(diff.changes))),
    section("fixed", "Fixed", findingList(fixed, whole)),
    section("new", "New", findingList(added, whole)),
    section("remaining", "Remaining", findingList(remaining, whole)),
  ];
}
