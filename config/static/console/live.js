// Keeps each element with an id and `data-live` up to date, by fetching the page again and changing only what differs.
// Nodes stay in place, and so do ticked boxes, typed text, focus, open menus and open details.
// Give repeated children an id, so that they are matched by it. `data-keep` leaves an element alone.

const BUSY_MS = 1000;
const IDLE_MS = 4000;
const NEW_BUTTON_MS = 700;
const VIEWERS_OWN = new Set(["open", "style"]);

const regions = () => document.querySelectorAll("[data-live][id]");
const idOf = (node) => node.getAttribute?.("id") ?? "";
const actionOf = (node) => node.getAttribute?.("formaction");
const alike = (old, fresh) =>
  old.nodeName === fresh.nodeName && idOf(old) === idOf(fresh) && actionOf(old) === actionOf(fresh);

// When a run ends, Start takes the place of Stop. A click that was meant for Stop must not start anything.
function ease(node) {
  if (!actionOf(node)) return;
  node.disabled = true;
  setTimeout(() => { node.disabled = false; }, NEW_BUTTON_MS);
}

export function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.hasAttribute("data-keep") || old.isEqualNode(fresh)) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (VIEWERS_OWN.has(name) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  morphChildren(old, fresh);
}

function morphChildren(old, fresh) {
  const wanted = new Set([...fresh.children].map(idOf));
  const named = new Map();
  for (const child of [...old.children].filter(idOf)) {
    if (wanted.has(idOf(child))) named.set(idOf(child), child);
    else child.remove();
  }
  let place = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    const namesake = named.get(idOf(child));
    // What has no id and stands in the way goes, so that a node with an id need not move and lose the focus.
    while (namesake && place !== namesake && !idOf(place)) {
      place = place.nextSibling;
      place.previousSibling.remove();
    }
    const match = [namesake, place].find((node) => node && alike(node, child));
    if (match && match === place) place = place.nextSibling;
    else old.insertBefore(match ?? child, place);
    if (match) morph(match, child);
    else ease(child);
  }
  while (place) {
    const next = place.nextSibling;
    place.remove();
    place = next;
  }
}

export async function fetchPage(url) {
  const response = await fetch(url, { headers: { "X-Live": "1" }, signal: AbortSignal.timeout(20000) });
  if (!response.ok || response.redirected) throw new Error(response.statusText);
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

export async function refresh() {
  const page = await fetchPage(location.href).catch(() => null);
  document.getElementById("offline").hidden = page !== null;
  if (!page) return;
  for (const region of regions()) {
    const fresh = page.getElementById(region.id);
    if (fresh) morph(region, fresh);
  }
  document.dispatchEvent(new CustomEvent("live:refreshed", { detail: page }));
}

async function keepFresh() {
  while (regions().length) {
    const busy = document.querySelector("[data-live] :is(.badge.busy, .icon-spinner)");
    await new Promise((resume) => setTimeout(resume, busy ? BUSY_MS : IDLE_MS));
    if (!document.hidden) await refresh();
  }
}

keepFresh();
