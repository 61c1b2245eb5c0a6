// The editors' desk: what its buttons do, and its refreshing.
import { call, keepRefreshing } from "./api.js";
import { byId, fill, offer } from "./dom.js";
import { latest, refreshPreview, showPreview, turnToRecent } from "./preview.js";
import { addRule, loadRules, removeRule } from "./rulebook.js";
import { showRules } from "./rules.js";
import { refreshFound, showFound } from "./search.js";

const DONE = { block: "Blocked", pin: "Pinned", boost: "Boosted" };
const underWay = new Set();
let isOutOfTouch = false;

function say(text, kind = "") {
  fill("outcome", text);
  byId("outcome").className = kind;
}

function showChanges() {
  showFound();
  return Promise.all([showRules(), showPreview()]);
}

async function act({ action, article, rule, subject }) {
  say("Saving…");
  try {
    const hours = Number(byId("hours").value);
    const isApplied = await (rule ? removeRule(rule) : addRule(action, article, byId("scope").value, hours));
    if (isApplied) say(`${rule ? "Undone" : DONE[action]}: ${subject}`, "good");
    else say(`Saved, but not yet in force: ${subject}`, "wary");
  } catch (error) {
    say(`This may not have been saved: ${error.message}`, "bad");
  }
  await showChanges();
}

async function onClick({ target, detail }) {
  const button = target.closest("button[data-action]");
  if (!button || detail > 1 || underWay.has(button.name)) return; // a double click would undo itself
  const heading = button.closest("article").querySelector("h2");
  underWay.add(button.name);
  await act({ ...button.dataset });
  underWay.delete(button.name);
  if (document.activeElement === document.body) heading.focus({ preventScroll: true }); // the button has gone
}

async function loadPlaces() {
  const { placements, portals } = await call("v1/placements");
  const named = (names) => names.map((name) => [name, name]);
  offer("scope", [["", "all placements"], ...named(Object.keys(placements))]);
  offer("placement", [["", "none"], ...named(Object.keys(placements))]);
  offer("portal", [["", "the reader's own"], ...named(portals)]);
}

async function refresh() {
  refreshPreview();
  try {
    await Promise.all([loadPlaces(), loadRules(), refreshFound()]);
    showFound();
    await showRules();
    if (isOutOfTouch) say("");
    isOutOfTouch = false;
  } catch (error) {
    isOutOfTouch = true;
    say(`What you see may not be current: ${error.message}`, "bad");
  }
}

document.addEventListener("click", onClick);
byId("scope").addEventListener("change", showChanges);
turnToRecent(latest);
keepRefreshing(refresh);
