const tooltip = document.createElement("div");

/** @param {MouseEvent} event @param {string[]} lines The first is the heading. */
function showTooltip(event, [heading, ...lines]) {
  if (!tooltip.isConnected) document.body.append(fill(tooltip, { role: "tooltip" }, []));
  setChildren(tooltip, [el("b", {}, heading), ...lines.map((line) => el("div", {}, line))]);
  tooltip.hidden = false;
  const left = clamp(event.clientX + 14, 4, document.documentElement.clientWidth - tooltip.offsetWidth - 4);
  const below = event.clientY + 18;
  const top = below + tooltip.offsetHeight < innerHeight ? below : event.clientY - tooltip.offsetHeight - 10;
  tooltip.style.translate = `${left}px ${top}px`;
}

function hideTooltip() {
  tooltip.hidden = true;
}

/** The attributes that give an element a tooltip. @param {string[]} lines @returns {Attributes} */
function withTooltip(...lines) {
  return {
    onpointermove: (/** @type {PointerEvent} */ event) => showTooltip(event, lines),
    onpointerleave: hideTooltip,
  };
}
