// Elements are only ever built from nodes and text, so that no name from a trace is parsed as markup.

/**
 * @template {HTMLElement | SVGElement} E
 * @param {E} node @param {Attributes} attributes @param {Child[]} children
 */
function fill(node, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(key.slice(2), /** @type {EventListener} */ (value));
    else if (value != null && value !== false) node.setAttribute(key, value === true ? "" : String(value));
  }
  node.append(...nodesOf(children));
  return node;
}

/** @param {Child} child @returns {(Node | string)[]} */
function nodesOf(child) {
  if (Array.isArray(child)) return child.flatMap(nodesOf);
  if (child == null || child === false) return [];
  return [child instanceof Node ? child : String(child)];
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag @param {Attributes | string} attributes A string is the class. @param {Child[]} children
 */
function el(tag, attributes = {}, ...children) {
  const all = typeof attributes === "string" ? { class: attributes } : attributes;
  return fill(document.createElement(tag), all, children);
}

/** @param {keyof SVGElementTagNameMap} tag @param {Attributes} attributes @param {Child[]} children */
function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {Element} node @param {Child[]} children */
function setChildren(node, ...children) {
  node.replaceChildren(...nodesOf(children));
}

/** @param {Child} text @param {() => void} onclick @param {Attributes} attributes */
function button(text, onclick, attributes = {}) {
  return el("button", { type: "button", onclick, ...attributes }, text);
}

/** Null when it would be empty. @param {string} id @param {string} title @param {Child[]} children */
function section(id, title, ...children) {
  if (!nodesOf(children).length) return null;
  return el("section", { id, "aria-label": title }, el("h2", {}, title), children);
}

/** Null when it would be empty. @param {Maybe<string>} title @param {Child[]} children */
function card(title, ...children) {
  return nodesOf(children).length ? el("div", "card", title ? el("h3", {}, title) : null, children) : null;
}

/** @param {Child[]} children */
function sideBySide(...children) {
  return nodesOf(children).length ? el("div", "side-by-side", children) : null;
}

/** @param {Maybe<string[]>} texts */
function notes(texts) {
  const items = (texts ?? []).map((text) => el("li", {}, prose(text)));
  return items.length ? el("ul", "notes", items) : null;
}

/** Sets what stands between backticks as code. @param {Maybe<string>} text */
function prose(text) {
  return (text ?? "").split(/`([^`]+)`/).map((part, at) => (at % 2 ? el("code", {}, part) : part));
}

/** Buttons of which one is pressed. @param {string[]} titles @param {(at: number) => void} onchoose */
function choices(titles, onchoose) {
  const buttons = titles.map((title, at) => {
    const choose = () => {
      for (const one of buttons) one.setAttribute("aria-pressed", String(one === buttons[at]));
      onchoose(at);
    };
    return button(title, choose, { "aria-pressed": String(at === 0) });
  });
  return el("div", { class: "choices", role: "group" }, buttons);
}

/** Shows one of the panels that are not null. @param {Record<string, Maybe<HTMLElement>>} panels */
function tabs(panels) {
  const titles = Object.keys(panels).filter((title) => panels[title]);
  if (!titles.length) return null;
  const body = el("div", {}, panels[titles[0]]);
  const chooser = choices(titles, (at) => setChildren(body, panels[titles[at]]));
  return el("div", "tabs", chooser, body);
}

/** @param {string} label @param {(words: string) => void} onsearch Gets the text in lower case. */
function searchBox(label, onsearch) {
  const input = el("input", { type: "search", placeholder: label, "aria-label": label });
  input.addEventListener("input", () => onsearch(input.value.trim().toLowerCase()));
  return input;
}

/** Letters in brackets become keys. @param {string} text */
function keyHint(text) {
  const parts = text.split(/\[(.+?)\]/).map((part, at) => (at % 2 ? el("kbd", {}, part) : part));
  return el("p", "hint", parts);
}
