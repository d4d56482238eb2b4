// What every page needs: the viewer's time zone, menus, dialogs, the selection in a list, and the live refresh.
import "./dialogs.js";
import { refresh } from "./live.js";

const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
const zoneCookie = `time_zone=${encodeURIComponent(zone)}`;
const zoneIsNew = !document.cookie.split("; ").includes(zoneCookie);
document.cookie = `${zoneCookie}; path=/; max-age=31536000; samesite=lax`;
if (zoneIsNew && document.querySelector("[data-live] time")) refresh();

function placeMenu(menu) {
  const opener = document.querySelector(`[popovertarget="${CSS.escape(menu.id)}"]`).getBoundingClientRect();
  const { clientWidth, clientHeight } = document.documentElement;
  const [above, below] = [opener.top, clientHeight - opener.bottom];
  const upwards = below < 380 && above > below;
  const leftwards = opener.left > clientWidth - 240;
  Object.assign(menu.style, {
    top: upwards ? "auto" : `${opener.bottom + 4}px`,
    bottom: upwards ? `${clientHeight - opener.top + 4}px` : "auto",
    left: leftwards ? "auto" : `${opener.left}px`,
    right: leftwards ? `${Math.max(clientWidth - opener.right, 4)}px` : "auto",
    maxHeight: `${(upwards ? above : below) - 12}px`,
  });
}

document.addEventListener("beforetoggle", ({ target, newState }) => {
  if (newState === "open" && target.matches(".menu")) placeMenu(target);
}, true);
for (const change of ["scroll", "resize"]) {
  addEventListener(change, () => document.querySelectorAll(".menu:popover-open").forEach(placeMenu));
}

// A double click sends a form once.
let sentAt = -Infinity;
document.addEventListener("submit", (event) => {
  if (event.defaultPrevented || event.target.getAttribute("method") !== "post") return;
  if (event.timeStamp - sentAt < 1500) event.preventDefault();
  else sentAt = event.timeStamp;
});

// On a phone not all tabs fit.
const tab = document.querySelector(".tabs [aria-current]");
if (tab) tab.parentElement.scrollLeft = tab.offsetLeft - (innerWidth - tab.offsetWidth) / 2;

// The latest runs stand at the right.
for (const grid of document.querySelectorAll(".grid")) grid.scrollLeft = grid.scrollWidth;

const boxes = () => [...document.querySelectorAll("input.action-select")];
let lastTicked = null;

function showSelection() {
  const ticked = boxes().filter((box) => box.checked).length;
  const [all, across] = ["#action-toggle", "[name=select_across]"].map((each) => document.querySelector(each));
  const whole = ticked > 0 && ticked === boxes().length;
  if (all) Object.assign(all, { checked: whole, indeterminate: ticked > 0 && !whole });
  if (across) across.checked &&= whole;
  const counter = document.querySelector("[data-selected-count]");
  if (counter) counter.textContent = across?.checked ? "All selected" : `${ticked} selected`;
}

document.addEventListener("click", ({ target, shiftKey }) => {
  if (target.matches("#action-toggle, [name=select_across]:checked")) {
    for (const box of boxes()) box.checked = target.checked;
  } else if (target.matches("input.action-select")) {
    const ends = [lastTicked, target].map((box) => boxes().indexOf(box));
    if (shiftKey && ends[0] >= 0) {
      for (const box of boxes().slice(Math.min(...ends), Math.max(...ends))) box.checked = target.checked;
    }
    lastTicked = target;
  } else if (!target.matches("[name=select_across]")) {
    return;
  }
  showSelection();
});
addEventListener("pageshow", showSelection);
document.addEventListener("live:refreshed", showSelection);
