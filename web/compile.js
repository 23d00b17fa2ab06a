/** @param {Json} compile */
function compileFigures({ total_s: total, count, cache, graph_breaks: breaks, recompiles, autotune }) {
  return figures([
    total != null && ["Compiling", formatSeconds(total), count ? `${formatNumber(count)} compilations` : null],
    breaks.length > 0 && ["Graph breaks", formatNumber(breaks.length), "places"],
    recompiles.length > 0 && ["Recompiles", formatNumber(recompiles.length)],
    cache && ["Cache hits", formatNumber(cache.hits), `${formatNumber(cache.misses)} missed`],
    autotune.total_s > 0 && ["Autotuning", formatSeconds(autotune.total_s), `${autotune.tables.length} tables`],
  ]);
}

/** @param {Json[]} rows @param {string} title */
function timedCodeTable(rows, title) {
  return table(rows, [
    codeColumn(title, "name"),
    codeColumn("Place", (row) => row.site && placeName({ site: { ...row.site, function: null } })),
    countColumn("Calls", "calls"),
    secondsColumn("Self", "self_s", "orange"),
    secondsColumn("Total", "total_s", "blue"),
  ]);
}

/** @param {Json} compile */
function compileTables(compile) {
  return tabs({
    Frames: table(compile.frames, [
      codeColumn("Frame", (row) => placeName(row) ?? row.id),
      countColumn("Compilations", "count"),
      secondsColumn("Time", "total_s", "blue"),
    ]),
    "Graph breaks": table(compile.graph_breaks, [
      codeColumn("Place", placeName),
      column("Reason", "reason"),
      column("Fix", "fix", { cell: (row) => prose(row.fix) }),
      countColumn("Count", "count"),
    ]),
    Recompiles: table(compile.recompiles, [
      codeColumn("Frame", placeName),
      codeColumn("Failed guard", "guard"),
      column("Fix", "fix", { cell: (row) => prose(row.fix) }),
      secondsColumn("Cost", "cost_s", "blue"),
    ]),
    "Limits hit": table(compile.limits, [
      codeColumn("Frame", placeName),
      codeColumn("Guard", "guard"),
      countColumn("Limit", "limit"),
    ]),
    "Skipped graphs": table(compile.skipped_graphs, [column("Reason", "reason"), countColumn("Count", "count")]),
    Bytecodes: timedCodeTable(compile.bytecodes, "Bytecode"),
    "Your functions": timedCodeTable(compile.user_functions, "Function"),
    "Compiler functions": timedCodeTable(compile.functions, "Function"),
  });
}

/** @param {Json[]} tables */
function autotuneTable(tables) {
  /** @param {string} key @returns {Column["value"]} */
  const micros = (key) => (row) => (row[key] == null ? null : row[key] * 1000);
  return table(tables, [
    codeColumn("Operator", "op"),
    codeColumn("Shapes", "shapes"),
    codeColumn("Best", "best"),
    timeColumn("Best time", micros("best_ms")),
    timeColumn("Library", micros("library_ms")),
    timeColumn("Gain", micros("gain_ms"), "green"),
    secondsColumn("Spent", "spent_s", "orange"),
    countColumn("Pays after calls", "pays_after_calls"),
  ]);
}

/** @param {Json} report */
function compileSection({ compile, compile_profiles: profiles, trace, across_ranks: across }) {
  const variants = table(profiles, [
    column("Run", "name"),
    column("Variant", "variant"),
    column("Cache", "cache"),
    secondsColumn("Compiling", "total_s", "orange"),
    timeColumn("First call", "first_call_us"),
    timeColumn("Later call", "call_us", "blue"),
    timeColumn("Eager call", "eager_call_us"),
    countColumn("Pays after calls", "pays_after_calls"),
  ]);
  const total = compile?.phases.reduce((/** @type {number} */ sum, /** @type {Json} */ one) => sum + one.self_s, 0);
  const phases = table(compile?.phases, [
    column("Phase", "name"),
    secondsColumn("Time", "self_s"),
    column("Share", (row) => percentOf(row.self_s, total), { format: formatPercent }),
  ]);
  const parts = (compile?.phases ?? []).map((/** @type {Json} */ one, /** @type {number} */ at) => ({
    name: one.name,
    value: one.self_s,
    colour: seriesColour(at),
  }));
  const isHeadline = !trace && !across;
  return section(
    "compile",
    "Compilation",
    compile && !isHeadline && card(null, el("p", {}, capitalised(compile.summary)), notes(compile.notes)),
    card("Variants", variants),
    card("Phases", shares(parts, formatSeconds), phases),
    compile && [card(null, compileTables(compile)), card("Autotuning", autotuneTable(compile.autotune.tables))],
  );
}
