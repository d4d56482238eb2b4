// Saves each tick at once, and says what came of it.
const ticks = document.querySelector("#ticks");
const said = document.querySelector("#said");
// One at a time, so that quick clicks are saved in their order.
let saving = Promise.resolve();

function say(tone, text) {
  const notice = Object.assign(document.createElement("p"), { className: `notice ${tone}`, textContent: text });
  said.replaceChildren(notice);
}

async function save(box, ticked) {
  const body = new FormData(document.querySelector("#controls"));
  body.set("source", box.value);
  body.set("ticked", ticked);
  try {
    const reply = await fetch(ticks.dataset.url, { method: "POST", body });
    const stored = await reply.json();
    box.checked = box.defaultChecked = stored.ticked;
    box.closest("tr").querySelector("[data-groups]").textContent = stored.groups;
    say(stored.saved ? "good" : "bad", `${stored.saved ? "Saved." : "Not saved."} ${stored.message}`);
  } catch {
    box.checked = box.defaultChecked;
    say("bad", "The click may not have been saved. Reload the page to see what is stored.");
  }
}

ticks?.addEventListener("change", ({ target }) => {
  const ticked = target.checked;
  saving = saving.then(() => save(target, ticked));
});
