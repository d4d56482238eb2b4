// A link with `data-dialog` shows its page's `data-dialog-content` over this page. `data-copy` names a text to copy.
import { fetchPage } from "./live.js";

const made = (tag, properties) => Object.assign(document.createElement(tag), properties);

async function open(link) {
  const page = await fetchPage(link.href).catch(() => null);
  // The page itself says what is wrong.
  if (!page) return location.assign(link.href);
  if (document.querySelector("dialog[open]")) return;
  const title = page.querySelector("h1").textContent;
  const dialog = made("dialog", { className: "dialog", ariaLabel: title, onclose: () => dialog.remove() });
  dialog.append(made("h2", { textContent: title }), page.querySelector("[data-dialog-content]"));
  const close = made("button", { className: "button closes", textContent: "Close", onclick: () => dialog.close() });
  dialog.querySelector(".buttons").append(close);
  document.body.append(dialog);
  dialog.showModal();
}

async function copy(button) {
  const source = document.getElementById(button.dataset.copy);
  const status = button.parentElement.querySelector("[role=status]");
  try {
    await navigator.clipboard.writeText(source.value);
    status.textContent = "Copied.";
  } catch {
    // Browsers offer the clipboard only over HTTPS and on localhost.
    source.select();
    status.textContent = document.execCommand("copy") ? "Copied." : "It is selected. Copy it with the keyboard.";
  }
}

document.addEventListener("click", (event) => {
  const [link, button] = ["a[data-dialog]", "[data-copy]"].map((selector) => event.target.closest(selector));
  if (button) copy(button);
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  open(link);
});
