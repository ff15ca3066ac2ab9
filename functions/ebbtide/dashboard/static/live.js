// Fetches the page again and changes only what differs, so that focus, selection and scrolling stay.

const PERIOD_MS = 2000;
const pulse = document.getElementById("pulse");
const pause = document.getElementById("pause");
const search = document.getElementById("search");
let timer, request, paused = false;

function morph(present, fresh) {
  if (present.isEqualNode(fresh)) return;
  if (present.nodeName !== fresh.nodeName || present.id !== fresh.id) return present.replaceWith(fresh);
  if (present.nodeType === Node.TEXT_NODE) {
    if (fresh.data.startsWith(present.data)) present.appendData(fresh.data.slice(present.length));
    else present.data = fresh.data;
    return;
  }
  for (const name of present.getAttributeNames()) if (!fresh.hasAttribute(name)) present.removeAttribute(name);
  for (const { name, value } of fresh.attributes) present.setAttribute(name, value);
  const before = [...present.childNodes], after = [...fresh.childNodes];
  after.forEach((child, index) => (before[index] ? morph(before[index], child) : present.append(child)));
  before.slice(after.length).forEach((child) => child.remove());
}

function say(text, tone) {
  if (pulse.textContent !== text) pulse.textContent = text;
  pulse.className = `state ${tone}`;
  document.body.classList.toggle("stale", tone === "bad");
}

function show(page) {
  const focused = document.activeElement.id;
  morph(document.querySelector("main"), page.querySelector("main"));
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

function schedule() {
  clearTimeout(timer);
  if (!paused && !document.hidden) timer = setTimeout(refresh, PERIOD_MS);
}

function refresh() {
  clearTimeout(timer);
  request?.abort();
  // Unlike fetch, this parses the answer itself, so the policy can forbid making markup from any string.
  const mine = (request = Object.assign(new XMLHttpRequest(), { responseType: "document", timeout: 15000 }));
  mine.open("GET", location.origin + location.pathname + location.search);
  mine.onload = mine.onerror = mine.ontimeout = () => {
    if (mine.status === 401) return say("Reload to sign in", "bad");
    if (mine.response?.querySelector("main")) {
      show(mine.response);
      paused ? say("Paused", "quiet") : say("Live", "good");
    } else {
      say("No answer; out of date", "bad");
    }
    schedule();
  };
  mine.send();
}

function go(query) {
  history.replaceState(null, "", query);
  refresh();
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-in-place][href]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(link.getAttribute("href"));
});

search?.addEventListener("input", () => {
  const state = new URLSearchParams(location.search).get("state");
  go(`?${new URLSearchParams({ q: search.value, ...(state && { state }) })}`);
});

document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || !search || event.target === search) return;
  event.preventDefault();
  search.focus();
});

pause.addEventListener("click", () => {
  paused = !paused;
  pause.textContent = paused ? "Resume" : "Pause";
  refresh();
});

document.addEventListener("visibilitychange", () => (document.hidden || paused ? schedule() : refresh()));

pause.hidden = false;
say("Live", "good");
schedule();
