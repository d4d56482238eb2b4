// The first records and rejects at an element.
import { button, html, icon, iconButton, notice, put } from "./dom.js";

const REJECT_HEADS = ["Element", "File", "Line", "Reason", "Record"];
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

function table(label, heads, rows) {
  const cell = (value) => html("td", { title: value }, value ?? html("span", { class: "quiet" }, "null"));
  return html("div", { class: "records", tabindex: 0, role: "group", "aria-label": label }, html("table", { class: "table" },
    html("thead", {}, html("tr", {}, heads.map((head) => html("th", {}, head)))),
    html("tbody", {}, rows.map((row) => html("tr", {}, row.map(cell))))));
}

export async function showPreview(root, name, answering, again) {
  const [tabs, body] = [html("div", { class: "buttons" }), html("div", { class: "preview-body" })];
  const stale = html("span", { class: "badge warning stale", hidden: true }, icon("alert"), "changed since");
  put(root, html("header", {}, html("h2", {}, `Preview: ${name}`), tabs, stale,
    html("div", { class: "buttons" }, button("Refresh", again, "restart"), iconButton("Close the preview", () => { root.hidden = true; }, "cross"))), body);
  put(body, html("p", { class: "quiet", role: "status" }, icon("spinner"), " Reading. Nothing is written."));
  root.hidden = false;
  root.scrollIntoView({ block: "nearest" });
  const { refused, columns, records, rejects } = await answering;
  if (refused) return put(body, notice("bad", refused));
  const heads = columns.map(([column, type]) => [column, html("small", {}, type)]);
  const views = [
    [counted(records.length, "record"), heads.length ? table("Records", heads, records) : notice("warning", "There are no records. Check that the source finds a file or rows.")],
    [counted(rejects.length, "reject"), rejects.length ? table("Rejects", REJECT_HEADS, rejects) : html("p", { class: "quiet" }, "None of the first records is rejected.")],
  ];
  const choose = (chosen) => {
    [...tabs.children].forEach((tab, index) => { tab.ariaPressed = String(index === chosen); });
    put(body, views[chosen][1]);
  };
  put(tabs, views.map(([label], index) => button(label, () => choose(index), index && rejects.length && "alert" || null)));
  return choose(records.length || !rejects.length ? 0 : 1);
}
