// The form for a shape, as streams/definitions/admin/shapes.py describes it. It edits its value in place.
import { button, html, iconButton, newId, prose, put } from "./dom.js";
import { proposeColumns } from "./proposal.js";

const isCompound = (shape) => ["object", "list", "map", "element"].includes(shape.type);
const isSet = (value) => value != null && value !== "" && value !== false && value.length !== 0;
const within = (place, name) => (place ? `${place}.${name}` : name);
export const kindLabel = (kind) => (["sql", "http"].includes(kind) ? kind.toUpperCase() : kind[0].toUpperCase() + kind.slice(1));

export function blank(shape) {
  if (shape.type === "element") return { kind: Object.keys(shape.kinds)[0] };
  return { object: {}, list: [], map: [] }[shape.type] ?? "";
}

// `at` holds the value (`get`, `set`), its `place` in the document and its `label`.
// `form` has `changed()`, and may have `offers` (lists of choices, by name), `columns` to suggest and `proposeUrl`.
export function control(shape, at, form) {
  const build = { text, number: text, flag, choice, object, element, list: rows, map: rows }[shape.type];
  return (shape.offer && form.offers ? choice : build)(shape, at, form);
}

function plain(shape, at, form, read) {
  const oninput = ({ target }) => {
    at.set(read(target));
    form.changed(target);
  };
  return { id: at.id, "aria-label": !at.id && at.label, "aria-describedby": at.helpId, "aria-required": shape.required && "true", oninput };
}

function text(shape, at, form) {
  const value = at.get() ?? "";
  const attributes = {
    ...plain(shape, at, form, (input) => input.value),
    placeholder: shape.default ?? at.placeholder, class: shape.code && "code", spellcheck: "false", autocomplete: "off",
  };
  if (shape.long || shape.code || /[\r\n]/.test(value)) return html("textarea", { ...attributes, rows: shape.long ? 6 : 1, "data-long": shape.long }, value);
  const suggestions = shape.names_column ? form.columns : shape.suggestions;
  const list = suggestions && newId();
  return [
    html("input", { ...attributes, type: "text", value, list, inputmode: shape.type === "number" && "decimal" }),
    list && html("datalist", { id: list }, suggestions.map((each) => html("option", { value: each }))),
  ];
}

function flag(shape, at, form) {
  return html("input", { ...plain(shape, at, form, (input) => input.checked), type: "checkbox", checked: at.get() ?? shape.default });
}

function choice(shape, at, form) {
  const choices = shape.choices ?? form.offers[shape.offer];
  const value = at.get() || shape.default || "";
  const option = (each, label) => html("option", { value: each, selected: each === value }, label);
  return html("select", plain(shape, at, form, (select) => select.value),
    !shape.default && option("", shape.blank || (!choices.length ? shape.none : shape.required ? "Choose" : "Not set")),
    choices.map((each) => option(each, { ".": ". (point)", ",": ", (comma)" }[each] ?? each)),
    value && !choices.includes(value) && option(value, `${value} (missing)`));
}

function field(shape, holder, place, form) {
  const at = {
    get: () => holder[shape.name], set: (value) => { holder[shape.name] = value; },
    place: within(place, shape.name), label: shape.label, id: newId(), helpId: shape.help && newId(),
  };
  const name = [shape.label, shape.required && html("span", { class: "required", "aria-hidden": "true" })];
  const help = shape.help && html("p", { class: "help", id: at.helpId }, prose(shape.help));
  const marks = { class: "option", "data-place": at.place };
  if (shape.type === "flag") return html("div", marks, html("label", {}, flag(shape, at, form), name), help);
  if (!isCompound(shape)) return html("div", marks, html("label", { for: at.id }, name), control(shape, at, form), help);
  const body = html("div");
  const draw = () => put(body, (shape.type === "object" && !shape.required ? optional : control)(shape, at, form));
  draw();
  const propose = shape.name === "columns" && form.proposeUrl && button("Propose columns", async ({ currentTarget }) => {
    const columns = await proposeColumns(form.proposeUrl, holder, currentTarget);
    if (!columns) return;
    at.set(columns);
    draw();
    form.changed();
  }, "search", "small propose");
  return html("fieldset", marks, html("legend", {}, name), body, propose, help);
}

function optional(shape, at, form) {
  const box = html("div");
  const change = (value) => () => {
    at.set(value);
    draw();
    box.querySelector("select, input, textarea, button").focus();
    form.changed();
  };
  const name = shape.label.toLowerCase();
  const draw = () => put(box, at.get()
    ? html("div", { class: "nested" }, object(shape, at, form), button(`Remove ${name}`, change(null), "cross"))
    : button(`Set ${name}`, change({}), "plus"));
  draw();
  return box;
}

function object(shape, at, form) {
  if (!at.get()) at.set({});
  const holder = at.get();
  const fields = (rare) => shape.fields.filter((each) => Boolean(each.rare) === rare);
  const drawn = (list) => list.map((each) => field(each, holder, at.place, form));
  const open = fields(true).some((each) => each.name !== "id" && isSet(holder[each.name]));
  return [drawn(fields(false)), fields(true).length > 0 && html("details", { open }, html("summary", {}, "More options"), drawn(fields(true)))];
}

function element(shape, at, form) {
  if (!at.get()) at.set(blank(shape));
  const [id, body, help] = [newId(), html("div"), html("p", { class: "help" })];
  const draw = () => {
    put(body, object(shape.kinds[at.get().kind], at, form));
    put(help, prose(shape.kinds[at.get().kind].help));
  };
  // What was typed for each kind is still there when the user comes back to it.
  const typed = {};
  const oninput = ({ target }) => {
    typed[at.get().kind] = at.get();
    at.set(typed[target.value] ?? { kind: target.value, id: at.get().id });
    draw();
    form.changed();
  };
  draw();
  const options = Object.keys(shape.kinds).map((kind) => html("option", { value: kind, selected: kind === at.get().kind }, kindLabel(kind)));
  return [html("div", { class: "option" }, html("label", { for: id }, "Kind"), html("select", { id, oninput }, options), help), body];
}

function rows(shape, at, form) {
  const box = html("div", { class: "rows" });
  const items = () => at.get() ?? [];
  const rearrange = (change, focused, selector = "input, select, textarea") => () => {
    const changed = [...items()];
    change(changed);
    at.set(changed);
    draw();
    (box.children[focused]?.querySelector(selector) ?? box.lastChild).focus();
    form.changed();
  };
  const tools = (index, name) => {
    const move = (to, symbol) => rearrange((list) => list.splice(to, 0, ...list.splice(index, 1)), to, `:scope > .tools :enabled:has(.icon-${symbol})`);
    return html("div", { class: "tools" },
      iconButton(`Move ${name} up`, move(index - 1, "up"), "up", index === 0),
      iconButton(`Move ${name} down`, move(index + 1, "down"), "down", index === items().length - 1),
      iconButton(`Remove ${name}`, rearrange((list) => list.splice(index, 1), index), "cross"));
  };
  const row = (_, index) => {
    const name = `${at.label} ${index + 1}`;
    const look = `row ${shape.type}${isCompound(shape.item) ? " nested" : ""}`;
    const node = html("div", { class: look });
    const cells = shape.type === "map" ? pair(shape, items()[index], name, at.place, node, form) : entry(shape, items(), index, name, at.place, node, form);
    return put(node, html("div", { class: "cells" }, cells), tools(index, name));
  };
  const fresh = () => (shape.type === "map" ? ["", blank(shape.item)] : blank(shape.item));
  const draw = () => {
    const add = button("Add", rearrange((list) => list.push(fresh()), items().length), "plus");
    add.setAttribute("aria-label", `Add to ${at.label}`);
    put(box, items().map(row), add);
  };
  if (shape.required && !items().length) at.set([fresh()]);
  draw();
  return box;
}

const slot = (holder, key) => ({ get: () => holder[key], set: (value) => { holder[key] = value; } });

function entry(shape, items, index, label, place, node, form) {
  node.dataset.place = `${place}[${index}]`;
  const at = { ...slot(items, index), label, place: node.dataset.place, placeholder: shape.placeholders?.[Math.min(index, 1)] };
  return control({ ...shape.item, names_column: shape.names_column }, at, form);
}

function pair(shape, both, label, place, node, form) {
  const heads = shape.heads ?? ["Name", "Value"];
  const cell = (index) => ({ ...slot(both, index), label: `${label}: ${heads[index].toLowerCase()}`, placeholder: heads[index] });
  const mark = () => { node.dataset.place = within(place, both[0]); };
  node.addEventListener("input", mark);
  mark();
  return [text({ names_column: shape.names_column }, cell(0), form), control(shape.item, { ...cell(1), place: node.dataset.place }, form)];
}

// Puts each fault at the option that its place names, or at the nearest around it. Gives those that fit nowhere.
export function showFaults(root, faults) {
  for (const old of root.querySelectorAll(".fault")) old.remove();
  for (const input of root.querySelectorAll("[aria-invalid]")) input.removeAttribute("aria-invalid");
  const places = [...root.querySelectorAll("[data-place]")].sort((a, b) => b.dataset.place.length - a.dataset.place.length);
  return faults.filter(({ place, message }) => {
    const home = places.find(({ dataset }) => place.startsWith(dataset.place) && /^([.[]|$)/.test(place.slice(dataset.place.length)));
    if (!home) return true;
    home.insertBefore(html("p", { class: "fault" }, prose(message)), home.querySelector(":scope > .help"));
    if (!home.matches("fieldset, .nested")) [...home.querySelectorAll("input, select, textarea")].at(-1)?.setAttribute("aria-invalid", "true");
    home.closest("details")?.setAttribute("open", "");
    return false;
  });
}
