const FLAME_METRICS = ["Host time", "Device time", "Idle time caused"];

/** @param {View} view @returns {FlameNode} The root. */
function flameTree({ flame, names }) {
  /** @type {FlameNode[]} */
  const nodes = [];
  for (let at = 0; at < flame.length; at += 5) {
    const [above, id, ...times] = flame.slice(at, at + 5);
    const node = { name: names[id], parent: nodes[above] ?? null, children: [], times };
    node.parent?.children.push(node);
    nodes.push(node);
  }
  return nodes[0] ?? { name: "", parent: null, children: [], times: [] };
}

class Flame {
  words = "";
  /** @type {{node: FlameNode, left: number, width: number, depth: number}[]} */
  boxes = [];

  /** @param {View} view */
  constructor(view) {
    this.root = flameTree(view);
    this.zoomed = this.root;
    this.selected = this.root;
    this.metrics = [0, 1, 2].filter((metric) => this.root.times[metric] > 0);
    this.metric = this.metrics[0];
    this.details = el("p", { class: "details", "aria-live": "polite" });
    this.surface = new Surface("Flame graph", () => this.paint());
    this.scroller = el("div", "flame", this.surface.canvas);
    const { canvas } = this.surface;
    canvas.addEventListener("pointermove", (event) => {
      const node = this.nodeAt(event);
      if (node) showTooltip(event, this.describe(node));
      else hideTooltip();
    });
    canvas.addEventListener("click", (event) => this.zoomTo(this.nodeAt(event) ?? this.zoomed));
    canvas.addEventListener("keydown", (event) => this.onKey(event));
  }

  section() {
    if (!this.metrics.length) return null;
    const titles = this.metrics.map((metric) => FLAME_METRICS[metric]);
    const chooser = choices(titles, (at) => {
      this.metric = this.metrics[at];
      this.zoomTo(this.zoomed.times[this.metric] > 0 ? this.zoomed : this.root);
    });
    const search = searchBox("Highlight", (words) => {
      this.words = words;
      this.surface.repaint();
    });
    this.zoomTo(this.root);
    const toolbar = el("div", "toolbar", chooser, search);
    const hint = keyHint("A click or [Enter] zooms to a frame, arrows select, [0] resets.");
    return section("flame", "Flame graph", card(null, toolbar, this.scroller, this.details, hint));
  }

  /** @param {FlameNode} node */
  describe(node) {
    const time = node.times[this.metric];
    const share = formatPercent(percentOf(time, this.root.times[this.metric]));
    return [node.name, `${FLAME_METRICS[this.metric]}: ${formatTime(time)} · ${share}`];
  }

  /** Largest first. @param {FlameNode} node */
  childrenOf(node) {
    const children = node.children.filter((child) => child.times[this.metric] > 0);
    return children.sort((a, b) => b.times[this.metric] - a.times[this.metric]);
  }

  /** @param {FlameNode} node */
  zoomTo(node) {
    this.zoomed = node;
    const above = [];
    for (let one = node.parent; one; one = one.parent) above.unshift(one);
    this.boxes = above.map((one, depth) => ({ node: one, left: 0, width: 1, depth }));
    const waiting = [{ node, left: 0, width: 1, depth: above.length }];
    for (const box of waiting) {
      this.boxes.push(box);
      const children = this.childrenOf(box.node);
      // Threads that run side by side can add up to more than their parent.
      const sum = children.reduce((total, child) => total + child.times[this.metric], 0);
      const scale = box.width / Math.max(sum, box.node.times[this.metric]);
      let left = box.left;
      for (const child of children) {
        const width = child.times[this.metric] * scale;
        if (width > 0.001) waiting.push({ node: child, left, width, depth: box.depth + 1 });
        left += width;
      }
    }
    this.surface.resize((largest(this.boxes.map((box) => box.depth)) + 1) * ROW);
    this.select(node);
  }

  /** @param {Maybe<FlameNode>} node */
  select(node) {
    const box = this.boxes.find((one) => one.node === node);
    if (!box) return;
    this.selected = box.node;
    const [name, time] = this.describe(box.node);
    setChildren(this.details, el("b", {}, name), time);
    const { scrollTop, clientHeight } = this.scroller;
    this.scroller.scrollTop = Math.min(box.depth * ROW, Math.max(scrollTop, (box.depth + 1) * ROW - clientHeight));
    this.surface.repaint();
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const { selected } = this;
    const siblings = selected.parent ? this.childrenOf(selected.parent) : [];
    dispatchKey(event, {
      ArrowUp: () => this.select(selected.parent),
      ArrowDown: () => this.select(this.boxes.find((box) => box.node.parent === selected)?.node),
      ArrowLeft: () => this.select(siblings[siblings.indexOf(selected) - 1]),
      ArrowRight: () => this.select(siblings[siblings.indexOf(selected) + 1]),
      Enter: () => this.zoomTo(selected),
      Escape: () => this.zoomTo(this.root),
      0: () => this.zoomTo(this.root),
    });
  }

  /** @param {MouseEvent} event */
  nodeAt({ offsetX, offsetY }) {
    const [share, depth] = [offsetX / this.surface.width, Math.floor(offsetY / ROW)];
    return this.boxes.find((box) => box.depth === depth && share >= box.left && share < box.left + box.width)?.node;
  }

  paint() {
    const { surface, words } = this;
    for (const { node, left, width, depth } of this.boxes) {
      const [x, y, length] = [left * surface.width, depth * ROW, width * surface.width];
      const found = words !== "" && node.name.toLowerCase().includes(words);
      surface.box(
        found ? "orange" : tintFor(node.name),
        x,
        y,
        Math.max(0.6, length - 1),
        ROW - 1,
        words && !found ? 0.35 : 1,
      );
      if (length > 20) surface.text(shortFrame(node.name), x, y, length, found ? "ink-on-colour" : "ink");
      if (node === this.selected && node !== this.root) surface.outline(x + 1, y + 1, length - 3, ROW - 3);
    }
  }
}
