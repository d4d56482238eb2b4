// Proposes a source's columns from a sample, for the user to confirm.
import { button, dialog, html, notice } from "./dom.js";
import { ask } from "./server.js";

// Gives the confirmed columns as pairs, or nothing.
export async function proposeColumns(url, source, opener) {
  if (opener.ariaBusy) return null;
  opener.ariaBusy = "true";
  const answer = await ask(url, { source });
  opener.ariaBusy = null;
  return new Promise((resolve) => {
    const close = () => box.close();
    const rows = (answer.columns ?? []).map(([name, type]) => ({
      name,
      wanted: html("input", { type: "checkbox", checked: true }),
      type: html("input", { type: "text", value: type, "aria-label": `Type of ${name}` }),
    }));
    const confirm = () => {
      resolve(rows.filter((row) => row.wanted.checked).map((row) => [row.name, row.type.value]));
      close();
    };
    const table = html("table", { class: "table" },
      html("thead", {}, html("tr", {}, html("th", {}, "Column"), html("th", {}, "Type"))),
      html("tbody", {}, rows.map((row) => html("tr", {}, html("td", {}, html("label", {}, row.wanted, " ", row.name)), html("td", {}, row.type)))));
    const box = dialog("Proposed columns",
      rows.length
        ? [html("p", { class: "quiet" }, "These fit a sample. A value that does not fit its column's type is rejected, so check each one."), html("div", { class: "scrolls" }, table)]
        : notice("bad", answer.refused ?? "The sample has no columns. Check that the source finds a file or a table."),
      html("div", { class: "buttons" }, rows.length > 0 && button("Use these columns", confirm, null, "primary"), button("Cancel", close, null, "")));
    box.addEventListener("close", () => resolve(null));
  });
}
