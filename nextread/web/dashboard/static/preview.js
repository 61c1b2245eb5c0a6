// One reader's list, above what they have read.
import { call } from "./api.js";
import { byId, element, empty, fill, headline, small } from "./dom.js";
import { count, localMoment } from "./format.js";
import { articleRow } from "./rows.js";

const READS_SHOWN = 10;
const REASONS = {
  taste: "Fits what they read",
  read_next: "Others read it next",
  trending: "Trending",
  new: "New",
  pinned: "Pinned by an editor",
  boosted: "Boosted by an editor",
  exploration: "New, and being tried out",
  filler: "Fills the list",
};
let userId = null;
let latestLookUp = 0;
let isWaiting = false;

function reasonOf({ reason, because }, reads) {
  if (because == null) return REASONS[reason] ?? reason ?? "";
  return `Because they read “${reads.find((read) => read.article_id === because)?.title ?? because}”`;
}

function viewOf(history, list) {
  const listOf = (entries, none) => (entries.length ? element("ol", {}, ...entries) : empty(none));
  const offers = list.items.map((item) => articleRow(item, reasonOf(item, history.items)));
  const read = (item) => element("li", {}, headline(item), small(localMoment(item.timestamp_ms)));
  const noList = list.strategy === "existing" ? "The site shows its own list to this group." : "No article to offer.";
  return [
    element("h3", {}, `${userId} would get${list.group ? `, in the test group “${list.group}”` : ""}`),
    listOf(offers, noList),
    element("h3", {}, `Has read, latest first (${count(history.total)} in all)`),
    listOf(history.items.slice(0, READS_SHOWN).map(read), "Nothing: a new reader."),
  ];
}

export async function showPreview() {
  if (userId === null) return;
  const lookUp = ++latestLookUp;
  const base = `v1/users/${encodeURIComponent(userId)}`;
  const chosen = Object.entries({ preview: true, placement: byId("placement").value, portal_id: byId("portal").value });
  const parameters = new URLSearchParams(chosen.filter(([, value]) => value));
  isWaiting = true;
  const view = await Promise.all([call(`${base}/history`), call(`${base}/recommendations?${parameters}`)]).then(
    (answers) => viewOf(...answers),
    (error) => [empty(error.message)],
  );
  if (lookUp !== latestLookUp) return;
  isWaiting = false;
  fill("reader-view", ...view);
}

// Rows do not move under an editor's pointer, and a slow answer is not overtaken for ever.
export const refreshPreview = () => isWaiting || byId("reader-view").querySelector("button:hover") || showPreview();

function showLoading() {
  latestLookUp++;
  fill("reader-view", Object.assign(empty("Loading…"), { role: "status" }));
}

function turnTo(id) {
  userId = id;
  showLoading();
  showPreview();
}

export async function turnToRecent(choose) {
  userId = null;
  showLoading();
  const lookUp = latestLookUp;
  const answer = await call("v1/users").catch((error) => error);
  if (lookUp !== latestLookUp) return;
  if (!answer.user_ids) return fill("reader-view", empty(answer.message));
  fill("readers", ...answer.user_ids.map((id) => new Option(id)));
  const id = choose(answer.user_ids) ?? "someone-new";
  if (document.activeElement !== byId("reader")) byId("reader").value = id;
  turnTo(id);
}

export const latest = (ids) => ids[0];
const anyone = (ids) => ids[Math.floor(Math.random() * ids.length)];

byId("explorer").addEventListener("submit", (event) => {
  event.preventDefault();
  turnTo(byId("reader").value);
});
byId("latest-reader").addEventListener("click", () => turnToRecent(latest));
byId("random-reader").addEventListener("click", () => turnToRecent(anyone));
for (const id of ["placement", "portal"]) byId(id).addEventListener("change", () => userId !== null && turnTo(userId));
