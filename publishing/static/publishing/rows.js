// Adds, moves and removes the rows of a form set. The server reads them in the order of their numbers.
const rows = document.querySelector("[data-rows]");
const list = rows.querySelector("ol");
const prefix = rows.dataset.rows;

function renumber() {
  const number = new RegExp(`${prefix}-(\\d+|__prefix__)-`, "g");
  [...list.children].forEach((row, index) => {
    for (const part of row.querySelectorAll("*")) {
      for (const name of ["name", "id", "for", "aria-describedby"].filter((each) => part.hasAttribute(each))) {
        part.setAttribute(name, part.getAttribute(name).replace(number, `${prefix}-${index}-`));
      }
    }
  });
  rows.querySelector(`[name=${prefix}-TOTAL_FORMS]`).value = list.children.length;
}

rows.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-do]");
  if (!button) return;
  const row = button.closest("li");
  if (button.dataset.do === "add") {
    list.append(rows.querySelector("template").content.cloneNode(true));
    list.lastElementChild.querySelector("input[type=text]").focus();
  } else if (button.dataset.do === "remove") {
    row.remove();
    rows.querySelector("[data-do=add]").focus();
  } else if (button.dataset.do === "up") {
    // The neighbour moves, so that this row keeps the focus.
    if (row.previousElementSibling) row.after(row.previousElementSibling);
  } else if (row.nextElementSibling) {
    row.before(row.nextElementSibling);
  }
  renumber();
});
