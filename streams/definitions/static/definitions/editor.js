// The stream editor. The server judges every link that is drawn, every option and every save.
import { button, html, iconButton, notice, put } from "./dom.js";
import { Draft } from "./draft.js";
import { Graph, nameOf, ROLES, symbolOf } from "./graph.js";
import { Inspector } from "./inspector.js";
import { kindLabel } from "./options.js";
import { showPreview } from "./preview.js";
import { ask } from "./server.js";

const CHECK_AFTER_MS = 350;
const byId = (id) => document.getElementById(id);
const newTab = (label, href) => html("a", { class: "button small", href, target: "_blank" }, label);

class Editor {
  review = { faults: [], gaps: [] };
  chosen = null;
  chosenLink = null;
  checks = 0;

  constructor(setup) {
    Object.assign(this, { setup, draft: new Draft(setup.draft, setup.storageKey) });
    this.inspector = new Inspector(byId("inspector"), this);
    if (byId("stage")) this.addGraph();
    byId("save").addEventListener("click", () => this.save());
    for (const way of ["undo", "redo"]) byId(way).addEventListener("click", () => this.travel(way));
    document.addEventListener("keydown", (event) => this.onKey(event));
    if (this.draft.isChanged) this.say("busy", "Your unsaved changes from earlier are back.", this.discardButton());
    this.redraw();
    this.graph?.fit();
  }

  addGraph() {
    this.graph = new Graph(byId("stage"), {
      onSelect: (key) => this.select(key),
      onSelectLink: (link) => this.select(null, link),
      onLink: (from, to) => this.link(from, to),
      whyNotLink: async (from, to) => (await this.ask("link", { link: [from, to] })).refused,
    });
    byId("stage").addEventListener("dragover", (event) => this.carried && event.preventDefault());
    byId("stage").addEventListener("drop", (event) => {
      if (!this.carried) return;
      event.preventDefault();
      this.add(...this.carried, event.target.closest(".node")?.key);
    });
    this.hint = byId("stage").appendChild(html("p", { class: "hint" },
      html("strong", {}, "Start with a source"), "Add elements from the palette. Each follows the one that is chosen, or you can drag from one to another to link them."));
    const offer = (section, [kind, shape]) => html("button", {
      type: "button", class: section, title: shape.help, "aria-label": `Add ${kindLabel(kind)} ${ROLES[section]}`, draggable: "true",
      onclick: () => this.add(section, kind, this.draft.outputsOf(this.chosen).length ? null : this.chosen, this.chosenLink),
      ondragstart: ({ dataTransfer }) => {
        dataTransfer.setData("application/x-element", kind);
        this.carried = [section, kind];
      },
      ondragend: () => { this.carried = null; },
    }, html("span", { class: "symbol" }, symbolOf(kind)), kindLabel(kind));
    put(byId("palette"), Object.entries(this.setup.shapes.sections).map(([section, { kinds }]) =>
      html("div", {}, html("h2", {}, section), Object.entries(kinds).map((entry) => offer(section, entry)))));
  }

  ask(action, more = {}) {
    return ask(location.href, { action, draft: this.draft.value, ...more });
  }

  say(tone, text, ...buttons) {
    const box = text && notice(tone, text, ...buttons);
    if (box) box.append(iconButton("Dismiss", () => box.remove(), "cross"));
    put(byId("notices"), box);
    if (box) box.scrollIntoView({ block: "nearest" });
  }

  refuse({ refused, loggedOut }) {
    this.say("bad", refused, ...(loggedOut ? [newTab("Log in", byId("close").href)] : []));
  }

  discardButton() {
    return button("Discard my changes", () => {
      if (!confirm("Discard your unsaved changes?")) return;
      this.draft.forget();
      location.reload();
    }, null, "small danger");
  }

  redraw() {
    const { elements, links } = this.draft.value;
    this.graph?.draw(elements, links);
    if (this.hint) this.hint.hidden = elements.length > 0;
    this.select(this.draft.element(this.chosen) ? this.chosen : null);
    this.afterChange();
  }

  afterChange() {
    byId("undo").disabled = !this.draft.past.length;
    byId("redo").disabled = !this.draft.future.length;
    byId("unsaved").hidden = !this.draft.isChanged;
    document.querySelector(".preview .stale")?.removeAttribute("hidden");
    const check = ++this.checks;
    // A form that nobody has touched has no faults to show yet.
    if (this.setup.isNew && !this.draft.isChanged) return this.showReview({ faults: [], gaps: [] });
    return setTimeout(async () => {
      const answer = check === this.checks && (await this.ask("check"));
      if (check !== this.checks) return;
      if (answer.refused) this.refuse(answer);
      else this.showReview(answer);
    }, CHECK_AFTER_MS);
  }

  showReview(review) {
    this.review = review;
    const [faults, gaps] = [review.faults, review.gaps].map((problems) => Map.groupBy(problems, ({ key }) => key));
    this.graph?.mark((key) => {
      const count = faults.get(key)?.length;
      if (count) return ["bad", "cross", count > 1 ? `${count} faults` : "1 fault"];
      return gaps.has(key) ? ["warning", "alert", "needs a link"] : null;
    });
    this.inspector.showReview();
  }

  select(key, link = null) {
    const isNew = key !== this.chosen;
    Object.assign(this, { chosen: key, chosenLink: link, chosenId: this.draft.element(key)?.value.id });
    this.graph?.select(key, link);
    this.graph?.reveal(key);
    const { scrollTop } = this.inspector.root;
    this.inspector.draw(this.draft.element(key), link);
    this.inspector.root.scrollTop = isNew ? 0 : scrollTop;
  }

  typed(input, element) {
    if (element) {
      const { id } = element.value;
      if (id && id !== this.chosenId) {
        const readers = this.draft.outputsOf(element.key).filter(({ key, value }) =>
          value.reference === this.chosenId && !this.draft.inputsOf(key).some((other) => other.value.id === this.chosenId));
        for (const { value } of readers) value.reference = id;
        this.chosenId = id;
      }
      this.graph.relabel(element);
      this.inspector.title.textContent = nameOf(element);
    }
    this.draft.changed(input);
    this.afterChange();
  }

  restructured() {
    this.say();
    this.draft.changed();
    this.redraw();
  }

  // The new element has no options yet, so no rule but that of the sections can speak against the link.
  add(section, kind, after, within) {
    const origin = this.draft.element(after);
    this.chosen = this.draft.add(section, kind);
    if (within && section === "processes") this.draft.insert(this.chosen, within);
    else if (origin && origin.section !== "targets" && section !== "sources") this.draft.value.links.push([origin.key, this.chosen]);
    this.restructured();
    this.inspector.root.scrollTop = 0;
    const name = this.inspector.root.querySelector("input");
    name.focus();
    name.select();
  }

  remove(key) {
    this.draft.remove(key);
    this.restructured();
    this.graph.viewport.focus();
  }

  unlink(link) {
    this.draft.unlink(link);
    this.restructured();
  }

  // One at a time, so that each link is judged with those drawn before it.
  link(from, to) {
    this.linking = Promise.resolve(this.linking).then(async () => {
      const answer = await this.ask("link", { link: [from, to] });
      if (answer.refused) return this.refuse({ ...answer, refused: `Not linked. ${answer.refused}` });
      if (this.draft.element(from) && this.draft.element(to)) this.draft.value.links.push([from, to]);
      return this.restructured();
    });
    return this.linking;
  }

  travel(way) {
    this.draft[way]();
    this.redraw();
  }

  preview(element) {
    const answering = Promise.resolve(this.linking).then(() => this.ask("preview", { element: element.key }));
    showPreview(byId("preview"), nameOf(element), answering, () => this.preview(this.draft.element(element.key) ?? element));
    this.graph.reveal(element.key);
  }

  async save(over) {
    const workplace = document.querySelector(".workplace");
    if (workplace.inert) return;
    // What was typed between the request and its answer would be neither saved nor kept.
    workplace.inert = true;
    await this.linking;
    this.checks++;
    const answer = await this.ask("save", over ? { draft: { ...this.draft.value, based_on: over } } : {});
    if (answer.saved) {
      this.draft.forget();
      location.replace(answer.saved);
      return;
    }
    workplace.inert = false;
    if (answer.conflict) {
      const mine = button("Save mine as the next version", () => this.save(answer.conflict.version));
      this.say("warning", `${answer.refused} Nothing was saved.`, newTab("See their changes", answer.conflict.url), mine, this.discardButton());
      return;
    }
    this.refuse(answer);
    if (!answer.faults) return;
    this.showReview(answer);
    this.select(answer.faults.some(({ key }) => key === null) ? null : answer.faults[0].key);
    this.inspector.root.querySelector("[aria-invalid]")?.focus();
  }

  onKey(event) {
    const key = event.key?.toLowerCase();
    const commanding = event.ctrlKey || event.metaKey;
    if (event.target.closest("dialog")) return;
    if (commanding && key === "s") this.save();
    else if (event.target.matches("input, textarea, select")) return;
    else if (commanding && key === "z") this.travel(event.shiftKey ? "redo" : "undo");
    else if (!event.target.closest(".viewport")) return;
    else if (key === "escape") this.select(null);
    else if (key === "enter" && this.chosen !== null && event.target.key === this.chosen) this.inspector.title.focus();
    else if (!["delete", "backspace"].includes(key)) return;
    else if (this.chosenLink) this.unlink(this.chosenLink);
    else if ((event.target.key ?? this.chosen) !== null) this.remove(event.target.key ?? this.chosen);
    event.preventDefault();
  }
}

new Editor(JSON.parse(byId("editor-setup").textContent));
