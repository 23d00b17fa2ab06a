const FIRST_ROWS = 10;
const MORE_ROWS = 100;

/** @param {string} title @param {string | Column["value"]} key @param {Partial<Column>} rest @returns {Column} */
function column(title, key, rest = {}) {
  return { title, value: typeof key === "string" ? (row) => row[key] : key, ...rest };
}

/** @param {string} title @param {string | Column["value"]} key */
function codeColumn(title, key) {
  return column(title, key, { code: true });
}

/** @param {string} title @param {string | Column["value"]} key */
function countColumn(title, key) {
  return column(title, key, { format: formatNumber });
}

/** @param {string} title @param {string | Column["value"]} key @param {string} [bar] */
function timeColumn(title, key, bar) {
  return column(title, key, { format: formatTime, bar });
}

/** @param {string} title @param {string} key @param {string} [bar] */
function secondsColumn(title, key, bar) {
  return column(title, key, { format: formatSeconds, bar });
}

/** @param {string} title @param {string} key @param {string} [bar] */
function bytesColumn(title, key, bar) {
  return column(title, key, { format: formatBytes, bar });
}

/** @param {Column} of @param {Json} row @param {number} most */
function tableCell(of, row, most) {
  const value = of.value(row);
  if (!of.format) {
    const text = of.cell?.(row) ?? el("span", { class: "clipped", title: value }, value ?? "–");
    return el("td", { class: [of.code && "code", value == null && "muted"].filter(Boolean).join(" ") }, text);
  }
  const number = /** @type {Maybe<number>} */ (value);
  const text = of.cell?.(row) ?? of.format(number);
  const bar = of.bar ? meter([{ name: of.title, value: number, colour: of.bar }], most) : null;
  return el(
    "td",
    number == null ? "number muted" : "number",
    bar ? el("div", "with-bar", bar, el("span", {}, text)) : text,
  );
}

/** Unknown values come last in either direction. @param {Column} by @param {number} direction */
function rowOrder(by, direction) {
  return (/** @type {Json} */ one, /** @type {Json} */ other) => {
    const [a, b] = [by.value(one), by.value(other)];
    if (a == null || b == null) return Number(a == null) - Number(b == null);
    return direction * (by.format ? Number(a) - Number(b) : String(a).localeCompare(String(b)));
  };
}

/**
 * A sortable table, with a search box when it is long. Columns with no known value are left out.
 * @param {Maybe<Json[]>} rows @param {Column[]} wanted
 */
function table(rows, wanted) {
  if (!rows?.length) return null;
  const all = [...rows];
  const columns = wanted.filter((one) => all.some((row) => one.value(row) != null));
  const most = columns.map((one) => (one.bar ? largest(all.map((row) => Number(one.value(row)))) : 0));
  const body = el("tbody");
  const count = el("span", { class: "muted", role: "status" });
  const more = button("Show more", () => render(limit + MORE_ROWS));
  let limit = FIRST_ROWS;
  let words = "";

  /** @param {Json} row */
  const matches = (row) =>
    columns.some((one) => !one.format && `${one.value(row) ?? ""}`.toLowerCase().includes(words));

  function render(newLimit = limit) {
    limit = newLimit;
    const found = words ? all.filter(matches) : all;
    const shown = found.slice(0, limit);
    const cells = shown.map((row) => columns.map((one, at) => tableCell(one, row, most[at])));
    setChildren(body, ...cells.map((line) => el("tr", {}, line)));
    count.textContent = found.length ? `${shown.length} of ${formatNumber(found.length)}` : "Nothing matches";
    more.hidden = shown.length === found.length;
  }

  const headers = columns.map((one) => {
    const sort = () => {
      const was = header.getAttribute("aria-sort");
      const ascending = was ? was === "descending" : !one.format;
      for (const other of headers) other.removeAttribute("aria-sort");
      header.setAttribute("aria-sort", ascending ? "ascending" : "descending");
      all.sort(rowOrder(one, ascending ? 1 : -1));
      render();
    };
    const header = el("th", { scope: "col", class: one.format ? "number" : null }, button(one.title, sort));
    return header;
  });
  const search = searchBox("Search", (text) => {
    words = text;
    render();
  });
  const isLong = all.length > FIRST_ROWS;
  render();
  return el(
    "div",
    "table",
    isLong && columns.some((one) => !one.format) && search,
    el("div", "scroller", el("table", {}, el("thead", {}, el("tr", {}, headers)), body)),
    isLong && el("div", "table-foot", count, more),
  );
}
