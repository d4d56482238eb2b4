// Builds elements. Text is only ever added as text.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...children.flat(3).filter((child) => child || child === 0));
  return node;
}

export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
export const icon = (name) => svg("svg", { class: `icon icon-${name}`, "aria-hidden": "true" }, svg("use", { href: `#i-${name}` }));
export const put = (node, ...children) => { node.replaceChildren(); return fill(node, {}, children); };

export const button = (label, onclick, symbol, look = "small") =>
  html("button", { type: "button", class: `button ${look}`, onclick }, symbol && icon(symbol), label);
export const iconButton = (label, onclick, symbol, disabled = false) =>
  html("button", { type: "button", class: "button small plain", "aria-label": label, title: label, onclick, disabled }, icon(symbol));

// The server's messages put names of options between backticks.
export const prose = (text) => text.split("`").map((part, index) => (index % 2 ? html("code", {}, part) : part));

const SIGNS = { good: "check", bad: "cross", warning: "alert", busy: "info" };
export const notice = (tone, text, ...buttons) =>
  html("div", { class: `notice ${tone}` }, icon(SIGNS[tone]),
    html("div", {}, html("p", { class: "text" }, prose(text)), buttons.length > 0 && html("div", { class: "buttons" }, buttons)));

let ids = 0;
export const newId = () => `made-${++ids}`;

export function dialog(title, ...children) {
  const id = newId();
  const box = html("dialog", { class: "dialog", "aria-labelledby": id, onclose: () => box.remove() }, html("h2", { id }, title), children);
  document.body.append(box);
  box.showModal();
  return box;
}
