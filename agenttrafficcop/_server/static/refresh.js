// Keeps an open page current. Everything else works without scripts.
const SECONDS = 15;

// Nothing may move under someone who is typing, reading the formula, or about to press Stop.
const inUse = (main) => main.querySelector(":focus, details[open], table:hover") || !getSelection().isCollapsed;

async function refresh() {
  const main = document.querySelector("main");
  if (document.hidden || inUse(main)) return;
  const response = await fetch(location.origin + location.pathname + location.search).catch(() => null);
  document.querySelector("#stale").hidden = Boolean(response?.ok);
  if (!response?.ok) return;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!inUse(main)) main.replaceWith(page.querySelector("main"));
}

setInterval(refresh, SECONDS * 1000);
