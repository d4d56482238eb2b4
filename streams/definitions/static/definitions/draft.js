// The stream that is being edited. Every change can be undone, and is kept in this browser until it is saved.

const MOST_UNDONE = 100;

export class Draft {
  past = [];
  future = [];

  constructor(stored, storageKey) {
    Object.assign(this, { storageKey, stored: JSON.stringify(stored) });
    const kept = this.storage((storage) => storage.getItem(storageKey));
    this.text = kept ?? this.stored;
    this.value = JSON.parse(this.text);
    addEventListener("beforeunload", (event) => {
      if (this.isChanged && !this.keep()) event.preventDefault();
    });
  }

  get isChanged() {
    return this.text !== this.stored;
  }

  element(key) {
    return this.value.elements.find((element) => element.key === key);
  }

  // Typing on in one input is one step to undo.
  changed(input) {
    if (!input || input !== this.input) this.past = [...this.past.slice(-MOST_UNDONE), this.text];
    Object.assign(this, { input, future: [], text: JSON.stringify(this.value) });
    this.keep();
  }

  undo() { this.travel(this.past, this.future); }
  redo() { this.travel(this.future, this.past); }

  travel(from, to) {
    if (!from.length) return;
    to.push(this.text);
    this.become(from.pop());
  }

  become(text) {
    Object.assign(this, { text, input: null, value: JSON.parse(text) });
    this.keep();
  }

  // The server has it now, or the user has given it up.
  forget() {
    this.stored = this.text;
    this.keep();
  }

  keep() {
    return this.storage((storage) => {
      if (this.isChanged) storage.setItem(this.storageKey, this.text);
      else storage.removeItem(this.storageKey);
      return true;
    });
  }

  // A browser's storage may be full or switched off. Leaving the page then asks first.
  storage(use) {
    try {
      return use(localStorage);
    } catch {
      return null;
    }
  }

  add(section, kind) {
    const { elements } = this.value;
    const taken = new Set(elements.map((element) => element.value.id?.toLowerCase()));
    const stem = { sources: `${kind}_in`, targets: `${kind}_out` }[section] ?? kind;
    let id = stem;
    for (let number = 2; taken.has(id); number++) id = `${stem}_${number}`;
    const key = Math.max(-1, ...elements.map((element) => element.key)) + 1;
    elements.push({ key, section, value: { kind, id } });
    return key;
  }

  remove(key) {
    this.value.elements = this.value.elements.filter((element) => element.key !== key);
    this.value.links = this.value.links.filter((link) => !link.includes(key));
  }

  // In the link's own place, because the order of an element's inputs is the order of its records.
  insert(key, [from, to]) {
    this.value.links = this.value.links.flatMap((each) => (each[0] === from && each[1] === to ? [[from, key], [key, to]] : [each]));
  }

  unlink(link) {
    this.value.links = this.value.links.filter((each) => String(each) !== String(link));
  }

  // The columns that are declared or computed on the way to an element. Others may arrive as well.
  columnsAt(key) {
    const upstream = new Set(this.inputsOf(key));
    for (const element of upstream) for (const input of this.inputsOf(element.key)) upstream.add(input);
    const named = ({ value: { columns, set, rename } }) =>
      [...(columns ?? []), ...(set ?? [])].map(([name]) => name).concat((rename ?? []).map(([, name]) => name));
    return [...new Set([...upstream].flatMap(named))].filter(Boolean);
  }

  inputsOf(key) {
    return this.value.links.filter(([, to]) => to === key).map(([from]) => this.element(from));
  }

  outputsOf(key) {
    return this.value.links.filter(([from]) => from === key).map(([, to]) => this.element(to));
  }
}
