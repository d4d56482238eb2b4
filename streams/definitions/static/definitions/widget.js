// Turns each field of option_fields.py into its form, and moves the field's errors to their options.
import { put, html } from "./dom.js";
import { control, showFaults } from "./options.js";

for (const root of document.querySelectorAll(".options[data-shape]")) {
  const input = root.querySelector("input");
  let value = JSON.parse(input.value || "null");
  const changed = () => { input.value = JSON.stringify(value); };
  const field = root.closest(".field");
  const label = field?.querySelector("legend")?.textContent ?? input.name;
  const at = { get: () => value, set: (fresh) => { value = fresh; }, place: input.name, label };
  root.append(put(html("div"), control(JSON.parse(root.dataset.shape), at, { changed, proposeUrl: root.dataset.propose })));
  changed();

  const faults = [...(field?.querySelectorAll(".errorlist li") ?? [])].map((node) => {
    const [, place = "", message] = node.textContent.match(/^(.+?): (.*)$/s) ?? [];
    return { node, message, place: place.startsWith(input.name) ? place : `${input.name}${place[0] === "[" ? "" : "."}${place}` };
  });
  const unplaced = showFaults(root, faults);
  for (const fault of faults) if (!unplaced.includes(fault)) fault.node.remove();
}
