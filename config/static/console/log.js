// A run's log: fetches only the lines that it lacks, and follows the end unless the reader has scrolled away.

const log = document.getElementById("log");
const earlier = log.querySelector("button");
const lastId = () => Number(log.lastElementChild.dataset.id ?? 0);
const atEnd = () => log.scrollHeight - log.scrollTop - log.clientHeight < 30;
const toEnd = () => { log.scrollTop = log.scrollHeight; };
let fetching = false;

async function fetchLines(query, show) {
  if (fetching) return;
  fetching = true;
  // If this fails, the page's own refresh fails too and says so. The next one asks again.
  const piece = await fetch(`${log.dataset.url}?${query}`).then((response) => response.json()).catch(() => null);
  fetching = false;
  if (piece) show(piece);
}

function catchUp() {
  if (Number(document.getElementById("steps").dataset.lastLine) <= lastId()) return;
  fetchLines(`after=${lastId()}`, ({ html, more }) => {
    const following = atEnd();
    if (more) {
      // More has been written than one piece holds. The log starts afresh, so that it never has a gap.
      log.replaceChildren(earlier);
      earlier.hidden = false;
    }
    log.insertAdjacentHTML("beforeend", html);
    if (following || more) toEnd();
  });
}

earlier.addEventListener("click", () => fetchLines(`before=${earlier.nextElementSibling.dataset.id}`, ({ html, more }) => {
  const fromEnd = log.scrollHeight - log.scrollTop;
  earlier.insertAdjacentHTML("afterend", html);
  earlier.hidden = !more;
  log.scrollTop = log.scrollHeight - fromEnd;
}));
document.addEventListener("live:refreshed", catchUp);
toEnd();
