// The panel beside the graph: the options of the chosen element or link, or else of the stream.
import { button, html, icon, iconButton, newId, notice, prose, put } from "./dom.js";
import { nameOf, sortOf } from "./graph.js";
import { control, showFaults } from "./options.js";

const NAME = { type: "object", fields: [{ name: "name", label: "Stream name", type: "text", required: true }] };
const MOST_LISTED = 30;

const inWords = (place) => place.replace(/\[(\d+)\]/g, (_, index) => ` ${Number(index) + 1}`).replace(/^id$/, "name").replaceAll(".", ", ");

export class Inspector {
  constructor(root, editor) {
    Object.assign(this, { root, editor });
  }

  draw(element, link) {
    Object.assign(this, { element, problems: html("div"), gaps: html("div") });
    put(this.root, link ? this.ofLink(link) : element ? this.ofElement(element) : this.ofStream());
    this.showReview();
  }

  form(shape, value, more = {}) {
    const changed = (input) => this.editor.typed(input, this.element);
    return control(shape, { get: () => value, place: "" }, { changed, ...more });
  }

  ofStream() {
    const { setup, draft, graph } = this.editor;
    const name = setup.isNew && this.form(NAME, draft.value);
    return [graph && html("h2", {}, "Stream"), name, this.gaps, this.problems, this.form(setup.shapes.options, draft.value.options)];
  }

  heading(title, about, ...buttons) {
    return html("header", {},
      html("div", {}, (this.title = html("h2", { tabindex: -1 }, title)), html("p", { class: "quiet" }, about)),
      iconButton("Back to the stream's options", () => this.editor.select(null), "cross"),
      html("div", { class: "buttons" }, buttons));
  }

  ofLink(link) {
    const [from, to] = link.map((key) => nameOf(this.editor.draft.element(key)));
    return [
      this.heading("Link", `From ${from} to ${to}`, button("Remove link", () => this.editor.unlink(link), null, "small danger")),
      html("p", { class: "help" }, "Choose a process in the palette to put it between the two."),
    ];
  }

  ofElement(element) {
    const { editor } = this;
    const shape = editor.setup.shapes.sections[element.section].kinds[element.value.kind];
    const offers = { inputs: editor.draft.inputsOf(element.key).map(nameOf) };
    return [
      this.heading(nameOf(element), sortOf(element),
        button("Preview", () => editor.preview(element), "play"),
        button("Remove", () => editor.remove(element.key), null, "small danger")),
      html("p", { class: "help about" }, prose(shape.help)),
      this.problems,
      this.form(shape, element.value, { offers, columns: editor.draft.columnsAt(element.key), proposeUrl: editor.setup.proposeUrl }),
      html("h3", {}, "Links"),
      this.gaps,
      element.section !== "sources" && this.links(element, "from", editor.draft.inputsOf(element.key), (other) => [other, element.key]),
      element.section !== "targets" && this.links(element, "to", editor.draft.outputsOf(element.key), (other) => [element.key, other]),
    ];
  }

  links(element, word, linked, linkWith) {
    const { editor } = this;
    const others = editor.draft.value.elements.filter((other) => other !== element && !linked.includes(other));
    const id = newId();
    const list = html("select", { id, "data-links": word }, html("option", { value: "" }, "Choose an element"),
      others.map((other) => html("option", { value: other.key }, `${nameOf(other)} (${sortOf(other)})`)));
    const refocus = () => this.root.querySelector(`[data-links=${word}]`)?.focus();
    const add = button("Link", () => list.value && editor.link(...linkWith(Number(list.value))).then(refocus), null, "");
    add.ariaLabel = `Add link ${word}`;
    const row = (other) => html("li", {}, word, " ", button(nameOf(other), () => editor.select(other.key), null, "small plain"),
      iconButton(`Remove link ${word} ${nameOf(other)}`, () => { editor.unlink(linkWith(other.key)); refocus(); }, "cross"));
    return html("div", { class: "option" }, html("label", { for: id }, `Link ${word}`),
      html("ul", { class: "linked" }, linked.map(row)), html("div", { class: "linking" }, list, add));
  }

  showReview() {
    const { faults, gaps } = this.editor.review;
    const key = this.element?.key ?? null;
    const own = (problem) => problem.key === key;
    put(this.gaps, gaps.filter(own).map(({ message }) => notice("warning", message)));
    put(this.problems,
      showFaults(this.root, faults.filter(own)).map(({ message }) => notice("bad", message)),
      key === null && this.elsewhere([...faults.map((each) => [each, "bad"]), ...gaps.map((each) => [each, "warning"])]));
  }

  elsewhere(problems) {
    const { editor } = this;
    const listed = problems.filter(([{ key }]) => editor.draft.element(key));
    const row = ([{ key, place, message }, tone]) => html("li", { class: tone }, icon(tone === "bad" ? "cross" : "alert"),
      html("button", { type: "button", onclick: () => editor.select(key) },
        html("strong", {}, nameOf(editor.draft.element(key))), place && `, ${inWords(place)}`, ": ", prose(message)));
    const more = listed.length > MOST_LISTED && html("li", { class: "quiet" }, `And ${listed.length - MOST_LISTED} more.`);
    return listed.length > 0 && html("ul", { class: "problems", "aria-label": "Faults and gaps" }, listed.slice(0, MOST_LISTED).map(row), more);
  }
}
