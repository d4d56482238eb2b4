// Keeps the end of the log in view, unless the reader has scrolled away from it.

const NEAR_THE_END_PX = 40;
const lines = () => document.getElementById("job-log-lines");
let following = true;

function follow() {
  if (following) lines()?.scrollTo(0, lines().scrollHeight);
}

document.addEventListener("scroll", ({ target }) => {
  if (target === lines()) following = target.scrollHeight - target.scrollTop - target.clientHeight < NEAR_THE_END_PX;
}, true);
document.addEventListener("live:refreshed", follow);
follow();
