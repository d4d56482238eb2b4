// A pipeline's graph, read-only, with the counts of its last run.
import { html, put } from "./dom.js";
import { Graph, nameOf, sortOf } from "./graph.js";

const { elements, links } = JSON.parse(document.getElementById("graph-data").textContent);
const COUNTS = { entered: "In", out: "Out", filtered: "Filtered", duplicates: "Duplicates", rejected: "Rejected" };
let tallies = new Map();
let counted;

const described = (pairs) => html("dl", { class: "described" }, pairs.map(([name, text]) => [html("dt", {}, name), html("dd", {}, text)]));

function inspect(key) {
  const element = elements.find((each) => each.key === key);
  const tally = tallies.get(key);
  const counts = Object.entries(COUNTS).filter(([name]) => tally && (tally[name] || name === "out"));
  graph.select(key);
  graph.reveal(key);
  document.getElementById("about-stream").hidden = Boolean(element);
  put(document.getElementById("inspected"), element && [
    html("h2", {}, nameOf(element)),
    html("p", { class: "quiet" }, sortOf(element)),
    tally && html("dl", { class: "facts" }, counts.map(([name, word]) => html("div", {}, html("dt", {}, word), html("dd", {}, tally[name].toLocaleString("en"))))),
    described(element.options),
  ]);
}

function showCounts() {
  const text = document.getElementById("last-counts")?.dataset.tallies ?? "[]";
  if (text === counted) return;
  counted = text;
  tallies = new Map(JSON.parse(text).map((tally) => [tally.element, tally]));
  graph.count((key) => tallies.get(key)?.out);
  graph.mark((key) => (tallies.get(key)?.rejected ? ["warning", "alert", `${tallies.get(key).rejected.toLocaleString("en")} rejected`] : null));
}

const graph = new Graph(document.getElementById("stage"), { onSelect: inspect });
graph.draw(elements, links);
graph.fit();
showCounts();
document.addEventListener("live:refreshed", showCounts);
