// Trending articles, and one reader's history beside their list.
"use strict";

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

async function getJson(path) {
  const response = await fetch(path, { signal: AbortSignal.timeout(15000) });
  if (response.ok) return response.json();
  const body = await response.json().catch(() => ({}));
  throw new Error(body.error ?? `${response.status} ${response.statusText}`);
}

function headline({ article_id, title, url }) {
  const text = title || article_id || "An article that is no longer known";
  const isWebAddress = /^https?:\/\//i.test(url ?? "");
  return isWebAddress ? element("a", { href: url, target: "_blank", rel: "noreferrer" }, text) : text;
}

function articleList(items, noteOf, emptyText) {
  const entry = (item) => element("li", {}, headline(item), small(noteOf(item)));
  return items.length ? element("ol", {}, ...items.map(entry)) : empty(emptyText);
}

function reasonOf({ reason, because }, reads) {
  if (because == null) return REASONS[reason] ?? reason ?? "";
  return `Because they read “${reads.find((read) => read.article_id === because)?.title ?? because}”`;
}

async function showTrending() {
  try {
    const { items } = await getJson("v1/trending");
    fill("trending", articleList(items, () => "", "Nothing is being read yet."));
  } catch (error) {
    fill("trending", empty(error.message));
  }
}

let latestLookUp = 0;

async function showReader(userId) {
  const lookUp = ++latestLookUp;
  const base = `v1/users/${encodeURIComponent(userId)}`;
  const column = (heading, list) => element("div", {}, element("h4", {}, heading), list);
  let view;
  try {
    const paths = [`${base}/history`, `${base}/recommendations?preview=true`];
    const [history, list] = await Promise.all(paths.map(getJson));
    const latestReads = history.items.slice(0, READS_SHOWN);
    const noList = list.strategy === "existing" ? "The site shows its own list to this group." : "No article to offer.";
    const source = [list.strategy, list.group && `group ${list.group}`].filter(Boolean).join(", ");
    const reads = articleList(latestReads, (read) => moment(read.timestamp_ms), "Nothing: a new reader.");
    const offers = articleList(list.items, (item) => reasonOf(item, history.items), noList);
    view = element(
      "div",
      { className: "pair" },
      column(`Has read, latest first (${count(history.total)} in all)`, reads),
      column(`Should read next (${source})`, offers),
    );
  } catch (error) {
    view = empty(error.message);
  }
  if (lookUp === latestLookUp) fill("reader-view", view);
}

byId("explorer").addEventListener("submit", (event) => {
  event.preventDefault();
  showReader(byId("reader").value);
});
