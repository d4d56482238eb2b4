// Puts a group's streams in order: by dragging with any pointer, by the arrow buttons, or from the Add streams dialog.

const list = document.getElementById("order");
const picker = document.getElementById("picker");
const choices = picker.querySelector(".choices");
const search = picker.querySelector("[type=search]");

const nameOf = (row) => row.querySelector(".name").textContent;
const announce = (text) => { document.getElementById("announcer").textContent = text; };
const announcePlace = (row) =>
  announce(`${nameOf(row)} is number ${[...list.children].indexOf(row) + 1} of ${list.children.length}.`);

// The neighbour moves, not the row, which so keeps the focus and the pointer.
const moveUp = (row) => row.previousElementSibling && row.after(row.previousElementSibling);
const moveDown = (row) => row.nextElementSibling && row.before(row.nextElementSibling);

function addRow(id, name) {
  const row = document.getElementById("order-row").content.firstElementChild.cloneNode(true);
  row.querySelector("input").value = id;
  row.querySelector(".name").textContent = name;
  for (const button of row.querySelectorAll("[data-move]")) {
    const { move } = button.dataset;
    button.ariaLabel = move === "out" ? `Remove ${name}` : `Move ${name} ${move}`;
  }
  list.append(row);
}

function removeRow(row) {
  const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
  const box = make("input", { type: "checkbox", value: row.querySelector("input").value });
  choices.appendChild(make("label")).append(box, make("span", { textContent: nameOf(row) }));
  (row.nextElementSibling?.querySelector("[data-move=out]") ?? document.getElementById("open-picker")).focus();
  announce(`${nameOf(row)} is removed.`);
  row.remove();
}

list.addEventListener("click", ({ target }) => {
  const move = target.closest("[data-move]")?.dataset.move;
  const row = target.closest("li");
  if (move === "out") return removeRow(row);
  if (!move) return;
  (move === "up" ? moveUp : moveDown)(row);
  announcePlace(row);
});

list.addEventListener("pointerdown", (down) => {
  const row = down.target.closest("li");
  // A finger drags by the grip alone, so that the page can still be scrolled.
  const grabbed = down.pointerType === "mouse" || down.target.closest(".grip");
  if (!row || !grabbed || down.button !== 0 || down.target.closest("button")) return;
  down.preventDefault();
  row.setPointerCapture(down.pointerId);
  row.classList.add("dragged");
  row.onpointermove = ({ clientY }) => {
    if (clientY < 80 || clientY > innerHeight - 30) scrollBy(0, clientY < 80 ? -15 : 15);
    while (clientY < row.previousElementSibling?.getBoundingClientRect().bottom - 8) moveUp(row);
    while (clientY > row.nextElementSibling?.getBoundingClientRect().top + 8 && clientY > row.getBoundingClientRect().bottom) moveDown(row);
  };
  row.onlostpointercapture = () => {
    row.onpointermove = null;
    row.classList.remove("dragged");
    announcePlace(row);
  };
});

function filterChoices() {
  const wanted = search.value.trim().toLowerCase();
  for (const label of choices.children) label.hidden = !label.textContent.toLowerCase().includes(wanted);
}

search.addEventListener("input", filterChoices);
document.getElementById("open-picker").addEventListener("click", () => {
  picker.querySelector("form").reset();
  filterChoices();
  picker.showModal();
});
picker.addEventListener("submit", ({ submitter }) => {
  if (submitter.value !== "add") return;
  for (const box of choices.querySelectorAll(":checked")) {
    addRow(box.value, box.nextElementSibling.textContent);
    box.parentElement.remove();
  }
});
