// Finding articles.
import { call, serverNow } from "./api.js";
import { byId, element, empty, fill } from "./dom.js";
import { localMoment } from "./format.js";
import { articleRow } from "./rows.js";

const TYPING_PAUSE_MS = 200;
const AGAIN_AFTER_MS = 15000;
let found = null;
let latestSearch = 0;
let searchedMs = 0;
let timer;

function describe({ category, portal_id, published_at_ms, expires_at_ms }) {
  const published = published_at_ms > serverNow() ? "under embargo until" : "published";
  return [
    [category ?? []].flat().join(", "),
    portal_id && `only on ${[portal_id].flat().join(", ")}`,
    published_at_ms && `${published} ${localMoment(published_at_ms)}`,
    expires_at_ms <= serverNow() && "expired",
  ]
    .filter(Boolean)
    .join(" · ");
}

export function showFound() {
  if (!found) return;
  const rows = found.map((article) => articleRow(article, describe(article)));
  const none = byId("query").value ? "No headline has all of these words." : "There are no articles yet.";
  fill("found", rows.length ? element("ul", {}, ...rows) : empty(none));
}

async function search() {
  const own = ++latestSearch;
  searchedMs = Date.now();
  const answer = await call(`v1/articles?${new URLSearchParams({ q: byId("query").value })}`).catch((error) => error);
  if (own !== latestSearch) return;
  found = answer.items;
  if (!found) fill("found", empty(answer.message));
  showFound();
}

// Rows do not move under an editor's hand.
export async function refreshFound() {
  const isDue = Date.now() - searchedMs > AGAIN_AFTER_MS && !byId("found").matches(":hover, :focus-within");
  if (!found || isDue) await search();
}

byId("query").addEventListener("input", () => {
  clearTimeout(timer);
  timer = setTimeout(search, TYPING_PAUSE_MS);
});
