// Draws a pipeline, to scroll, zoom and search. With `onLink` and `whyNotLink` its elements can be linked by dragging.
import { button, html, icon, iconButton, newId, notice, put, svg } from "./dom.js";
import { layOut, NODE } from "./layout.js";
import { kindLabel } from "./options.js";

const SYMBOLS = {
  file: "file", sql: "database", http: "plug", mail: "mail", filter: "filter", map: "edit",
  validate: "check", deduplicate: "layers", lookup: "search", aggregate: "chart",
};
export const ROLES = { sources: "source", processes: "process", targets: "target" };
const SMALLEST = 0.04;
const SMALLEST_READABLE = 0.7;
const ARROW = 7;

export const symbolOf = (kind) => icon(SYMBOLS[kind] ?? "box");
export const nameOf = (element) => element.value.id || "(no name)";
export const sortOf = (element) => `${kindLabel(element.value.kind)} ${ROLES[element.section]}`;
const gist = ({ value }) => value.path || value.table || value.attachment || value.reference || value.where;

function bend(x1, y1, x2, y2) {
  const middle = (y1 + y2) / 2;
  return `C${x1},${middle} ${x2},${middle} ${x2},${y2}`;
}

function outline(route) {
  const steps = route.slice(1).map((place, index) => {
    const isLast = index === route.length - 2;
    const curve = bend(route[index].x, route[index].y + NODE.height, place.x, place.y - (isLast ? ARROW : 0));
    return isLast ? curve : `${curve}v${NODE.height}`;
  });
  return `M${route[0].x},${route[0].y + NODE.height}${steps.join("")}`;
}

export class Graph {
  scale = 1;
  nodes = new Map();
  elements = [];

  constructor(stage, handlers) {
    Object.assign(this, { stage, handlers });
    this.lines = svg("svg", { class: "lines", "aria-hidden": "true" });
    this.labels = html("div");
    this.sheet = html("div", { class: "sheet" }, this.lines, this.labels);
    this.extent = html("div", { class: "extent" }, this.sheet);
    this.viewport = html("div", { class: "viewport", role: "group", "aria-label": "Pipeline", tabindex: 0 }, this.extent);
    this.names = html("datalist", { id: newId() });
    const find = html("input", {
      type: "search", list: this.names.id, placeholder: "Find an element", "aria-label": "Find an element",
      onfocus: () => put(this.names, this.elements.map((element) => html("option", { value: nameOf(element) }))),
      onchange: () => this.find(find.value.trim().toLowerCase()),
    });
    const zoom = html("div", { class: "buttons" },
      iconButton("Zoom out", () => this.zoom(this.scale / 1.25), "minus"),
      iconButton("Zoom in", () => this.zoom(this.scale * 1.25), "plus"),
      button("Fit", () => this.fit(SMALLEST), null, "small plain"));
    stage.append(html("div", { class: "stage-tools" }, find, this.names, zoom), this.viewport);
    this.viewport.addEventListener("pointerdown", (event) => this.press(event));
    this.viewport.addEventListener("wheel", (event) => {
      if (!event.ctrlKey) return;
      event.preventDefault();
      this.zoom(this.scale * Math.exp(-Math.sign(event.deltaY) / 10));
    }, { passive: false });
  }

  draw(elements, links) {
    Object.assign(this, { elements, links, plan: layOut(elements, links) });
    for (const [key, node] of this.nodes) {
      if (!this.plan.nodes.has(key) && this.nodes.delete(key)) node.remove();
    }
    for (const element of elements) {
      const { x, y } = this.plan.nodes.get(element.key);
      this.relabel(element).style.translate = `${x - NODE.width / 2}px ${y}px`;
    }
    this.wires = this.plan.routes.map((route, index) => {
      const [d, { x, y }] = [outline(route), route.at(-1)];
      const onclick = () => this.handlers.onSelectLink?.(links[index]);
      return svg("g", { class: "wire", onclick }, svg("path", { d, class: "reach" }), svg("path", { d }),
        svg("path", { d: `M${x},${y}l-4.5,-${ARROW + 1}h9z`, class: "arrow" }));
    });
    put(this.lines, this.wires);
    this.zoom(this.scale);
  }

  relabel(element) {
    const { key } = element;
    if (!this.nodes.has(key)) {
      const node = html("button", { type: "button", onclick: () => this.handlers.onSelect(key) });
      node.key = key;
      this.nodes.set(key, this.sheet.appendChild(node));
    }
    const node = this.nodes.get(key);
    const about = [kindLabel(element.value.kind), gist(element)].filter(Boolean).join(" · ");
    const face = JSON.stringify([element.section, nameOf(element), about]);
    if (node.face === face) return node;
    Object.assign(node, { face, className: `node ${element.section}`, title: `${nameOf(element)}\n${about}` });
    node.mark ??= html("span", { class: "flag" });
    return put(node,
      html("span", { class: "symbol" }, symbolOf(element.value.kind)),
      html("span", { class: "words" }, html("strong", {}, nameOf(element)), " ", html("small", {}, about)),
      html("span", { class: "visually-hidden" }, ` ${ROLES[element.section]} `), node.mark,
      this.handlers.onLink && element.section !== "targets" && html("span", { class: "port", title: "Drag to another element to link them" }));
  }

  // `markOf(key)` gives a badge's tone, icon and text, or nothing.
  mark(markOf) {
    for (const [key, node] of this.nodes) {
      const [tone, symbol, text] = markOf(key) ?? [];
      if (node.mark.textContent === (text ?? "")) continue;
      node.mark.className = tone ? `flag badge ${tone}` : "flag";
      put(node.mark, tone && [icon(symbol), text]);
    }
  }

  count(countOf) {
    put(this.labels, this.plan.routes.map(([from, next], index) => {
      const count = countOf(this.links[index][0]);
      if (count == null) return null;
      const label = html("span", { class: "count" }, count.toLocaleString("en"));
      // Links that meet lie on each other near their end.
      label.style.translate = `calc(${from.x * 0.6 + next.x * 0.4}px - 50%) calc(${from.y + NODE.height + 16}px - 50%)`;
      return label;
    }));
  }

  select(key, link) {
    for (const [each, node] of this.nodes) node.ariaPressed = String(each === key);
    this.wires.forEach((wire, index) => {
      wire.classList.toggle("near", this.links[index].includes(key));
      wire.classList.toggle("chosen", String(this.links[index]) === String(link));
    });
  }

  reveal(key) {
    const node = this.nodes.get(key)?.getBoundingClientRect();
    const view = this.viewport.getBoundingClientRect();
    if (!node || (node.left > view.left && node.right < view.right && node.top > view.top && node.bottom < view.bottom)) return;
    this.viewport.scrollBy((node.left + node.right - view.left - view.right) / 2, (node.top + node.bottom - view.top - view.bottom) / 2);
  }

  find(text) {
    const named = (test) => this.elements.find((element) => test(nameOf(element).toLowerCase()));
    const found = text && (named((name) => name === text) ?? named((name) => name.includes(text)));
    if (!found) return;
    this.zoom(Math.max(this.scale, SMALLEST_READABLE));
    this.handlers.onSelect(found.key);
  }

  zoom(scale) {
    const { scrollLeft, scrollTop, clientWidth, clientHeight } = this.viewport;
    const before = this.scale;
    this.scale = Math.min(Math.max(scale, SMALLEST), 1.5);
    this.sheet.style.scale = this.scale;
    Object.assign(this.extent.style, { width: `${this.plan.width * this.scale}px`, height: `${this.plan.height * this.scale}px` });
    const centred = (scrolled, size) => (scrolled + size / 2) * (this.scale / before) - size / 2;
    this.viewport.scrollTo(centred(scrollLeft, clientWidth), centred(scrollTop, clientHeight));
  }

  fit(smallest = SMALLEST_READABLE) {
    const { clientWidth, clientHeight } = this.viewport;
    this.zoom(Math.max(Math.min(1, (clientWidth - 2) / this.plan.width, (clientHeight - 2) / this.plan.height), smallest));
    this.viewport.scrollTo(0, 0);
    this.reveal(this.elements.find(({ key }) => this.plan.nodes.get(key).layer === 0)?.key);
  }

  press(event) {
    if (event.button !== 0 || event.target.closest(".wire")) return;
    const node = event.target.closest(".node");
    // A finger scrolls, unless it starts on a port.
    if (node && this.handlers.onLink && (event.pointerType === "mouse" || event.target.matches(".port"))) this.dragLink(node, event);
    else if (!node && event.target !== this.viewport) this.pan(event);
    else if (!node && event.offsetX < this.viewport.clientWidth && event.offsetY < this.viewport.clientHeight) this.pan(event);
  }

  follow(start, onMove, onEnd) {
    const following = new AbortController();
    let moved = false;
    addEventListener("pointermove", (event) => {
      moved ||= Math.hypot(event.clientX - start.clientX, event.clientY - start.clientY) > 4;
      if (moved) onMove(event);
    }, { signal: following.signal });
    for (const ending of ["pointerup", "pointercancel"]) {
      addEventListener(ending, () => {
        following.abort();
        onEnd(moved, ending === "pointerup");
      }, { signal: following.signal });
    }
  }

  pan(start) {
    const { scrollLeft, scrollTop } = this.viewport;
    this.follow(start,
      (event) => this.viewport.scrollTo(scrollLeft + start.clientX - event.clientX, scrollTop + start.clientY - event.clientY),
      (moved, finished) => finished && !moved && this.handlers.onSelect(null));
  }

  dragLink(origin, start) {
    const from = this.plan.nodes.get(origin.key);
    const line = this.lines.appendChild(svg("path", { class: "drawn" }));
    let [over, reason] = [null, null];
    const leave = () => {
      over?.classList.remove("over", "refused");
      line.classList.remove("refused");
      reason?.remove();
      over = null;
    };
    const enter = async (node) => {
      leave();
      over = node;
      node?.classList.add("over");
      const refused = node && (await this.handlers.whyNotLink(origin.key, node.key));
      if (!refused || over !== node) return;
      for (const each of [node, line]) each.classList.add("refused");
      reason?.remove();
      reason = this.stage.appendChild(notice("bad", refused));
    };
    const move = ({ clientX, clientY }) => {
      const view = this.viewport.getBoundingClientRect();
      const past = (at, low, high) => Math.min(at - low - 16, 0) + Math.max(at - high + 16, 0);
      this.viewport.scrollBy(past(clientX, view.left, view.right), past(clientY, view.top, view.bottom));
      const sheet = this.sheet.getBoundingClientRect();
      const [x, y] = [(clientX - sheet.left) / this.scale, (clientY - sheet.top) / this.scale];
      line.setAttribute("d", `M${from.x},${from.y + NODE.height}${bend(from.x, from.y + NODE.height, x, y)}`);
      const under = document.elementFromPoint(clientX, clientY)?.closest(".node");
      const node = under && under !== origin ? under : null;
      if (node !== over) enter(node);
    };
    this.follow(start, move, async (moved, finished) => {
      if (over && finished) await this.handlers.onLink(origin.key, over.key);
      leave();
      line.remove();
    });
  }
}
