const UNKNOWN = "unknown";
const WHOLE_NUMBER = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const SMALL_NUMBER = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });

/** Three significant digits, or all that stand before the point. @param {Maybe<number>} value */
function formatNumber(value) {
  if (value == null) return UNKNOWN;
  return (Math.abs(value) >= 100 ? WHOLE_NUMBER : SMALL_NUMBER).format(value || 0);
}

/** @param {Maybe<number>} value @param {number} base @param {string[]} units */
function formatScaled(value, base, units) {
  if (value == null) return UNKNOWN;
  if (value === 0) return "0";
  let at = 0;
  while (at < units.length - 1 && Math.abs(value) / base ** at >= 999.5) at += 1;
  const scaled = value / base ** at;
  const size = Math.abs(scaled);
  const text = size >= 99.95 ? formatNumber(Math.round(scaled)) : scaled.toFixed(size >= 9.995 ? 1 : 2);
  return `${text} ${units[at]}`;
}

/** @param {Maybe<number>} us */
function formatTime(us) {
  return formatScaled(us, 1000, ["us", "ms", "s"]);
}

/** @param {Maybe<number>} seconds */
function formatSeconds(seconds) {
  return formatTime(seconds == null ? null : seconds * 1e6);
}

/** @param {Maybe<number>} bytes */
function formatBytes(bytes) {
  if (bytes && Math.abs(bytes) < 1000) return `${Math.round(bytes)} B`;
  return formatScaled(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
}

/** @param {Maybe<number>} pct */
function formatPercent(pct) {
  if (pct == null) return UNKNOWN;
  const size = Math.abs(pct);
  if (size > 0 && size < 0.05) return "<0.1%";
  return `${pct.toFixed(size > 0 && (size < 9.95 || (size > 99 && size < 99.95)) ? 1 : 0)}%`;
}

/** @param {Maybe<number>} value @param {(value: number) => string} format */
function formatSigned(value, format) {
  if (value == null) return UNKNOWN;
  const size = format(Math.abs(value));
  return size.startsWith("<") ? size : `${["−", "", "+"][Math.sign(value) + 1]}${size}`;
}

/** @param {Maybe<number>} part @param {Maybe<number>} whole */
function percentOf(part, whole) {
  return part == null || !whole ? null : (100 * part) / whole;
}

/** @param {Maybe<boolean>} flag */
function yesOrNo(flag) {
  if (flag == null) return null;
  return flag ? "yes" : "no";
}

/** @param {string} text */
function capitalised(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** @param {Json} place Anything with a `site` or a `label`. @returns {Maybe<string>} */
function placeName({ site, label }) {
  if (!site) return label;
  const line = `${site.file.split(/[\\/]/).pop()}:${site.line}`;
  return site.function ? `${site.function} (${line})` : line;
}

/** As a POSIX shell reads it back. @param {string} word */
function shellQuoted(word) {
  return /^[\w=.,:/+-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

/** @param {number} value @param {number} low @param {number} high */
function clamp(value, low, high) {
  return Math.max(low, Math.min(high, value));
}

/** @param {Maybe<number>[]} values */
function largest(values) {
  return values.reduce((/** @type {number} */ most, value) => Math.max(most, value ?? 0), 0);
}

/** Round values, about `wanted` of them. @param {number} low @param {number} high @param {number} wanted */
function ticksBetween(low, high, wanted) {
  const rough = (high - low) / Math.max(1, wanted) || 1;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  const values = [];
  for (let at = Math.ceil(low / step); at * step <= high; at += 1) values.push(at * step);
  return { step, values };
}

/** With as many digits as tell it from the next tick. @param {number} us @param {number} step @param {number} end */
function formatTick(us, step, end) {
  const power = clamp(Math.floor(Math.log10(end) / 3), 0, step >= 1e4 ? 2 : 1);
  const digits = clamp(Math.ceil(3 * power - Math.log10(step) - 1e-9), 0, 9);
  return us ? `${(us / 1000 ** power).toFixed(digits)} ${["us", "ms", "s"][power]}` : "0";
}
