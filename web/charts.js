// The small drawings that sections share.

/** A bar whose full length stands for `whole`. @param {Part[]} parts @param {number} whole @param {Function} [format] */
function meter(parts, whole, format) {
  const pieces = parts.map(({ name, value, colour }) => {
    if (!value || value < 0) return null;
    const style = `width:${Math.min(100, (100 * value) / whole)}%;background:var(--${colour})`;
    return el("i", { style, ...(format && withTooltip(name, format(value))) });
  });
  return el("div", "meter", pieces);
}

/** @param {{name: string, colour: string, detail?: string}[]} entries */
function legend(entries) {
  const items = entries.map(({ name, colour, detail }) =>
    el("li", {}, el("i", { style: `background:var(--${colour})` }), name, detail ? el("b", {}, detail) : null),
  );
  return el("ul", "legend", items);
}

/** One bar, split into its parts. @param {Part[]} parts */
function shares(parts, format = formatTime) {
  const known = parts.filter((part) => (part.value ?? 0) > 0);
  const whole = known.reduce((sum, part) => sum + (part.value ?? 0), 0);
  if (!whole) return null;
  /** @param {Maybe<number>} value */
  const detail = (value) => `${format(value)} · ${formatPercent(percentOf(value, whole))}`;
  const entries = known.map((part) => ({ ...part, detail: detail(part.value) }));
  return el("div", "shares", meter(known, whole, detail), legend(entries));
}

/** Headline figures. @param {(Maybe<[string, string, Maybe<string>?]> | false)[]} entries Title, figure and remark. */
function figures(entries) {
  const tiles = entries.map(
    (one) => one && el("div", {}, el("dt", {}, one[0]), el("dd", {}, one[1], el("small", {}, one[2]))),
  );
  return nodesOf(tiles).length ? el("dl", "figures", tiles) : null;
}

/** The part of a chart that lies between its axes. */
class Frame {
  left = 64;
  top = 12;

  /** @param {number} width @param {number} height */
  constructor(width, height) {
    this.right = Math.max(this.left + 1, width - 12);
    this.bottom = height - 28;
  }

  /** @param {number} share */
  x(share) {
    return this.left + share * (this.right - this.left);
  }

  /** @param {number} share */
  y(share) {
    return this.bottom - share * (this.bottom - this.top);
  }

  /** @param {number} share @param {string} text */
  level(share, text) {
    const y = this.y(share);
    return [
      svg("line", { class: "grid", x1: this.left, x2: this.right, y1: y, y2: y }),
      svg("text", { x: this.left - 8, y: y + 4, "text-anchor": "end" }, text),
    ];
  }

  /** @param {number} share @param {string} text */
  mark(share, text) {
    const anchor = share > 0.97 ? "end" : "middle";
    return svg("text", { x: this.x(share), y: this.bottom + 18, "text-anchor": anchor }, text);
  }
}

/** Drawn again when its width changes. @param {string} label @param {number} height @param {(frame: Frame) => Child} draw */
function chart(label, height, draw) {
  const picture = svg("svg", { width: "100%", height, role: "img", "aria-label": label });
  const holder = el("div", "chart", picture);
  new ResizeObserver(() => setChildren(picture, draw(new Frame(holder.clientWidth, height)))).observe(holder);
  return holder;
}
