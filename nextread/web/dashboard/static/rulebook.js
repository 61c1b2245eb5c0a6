// The rules as the service holds them, and the changes that the desk makes.
import { call, serverNow } from "./api.js";

const BOOST = 3;
const HOUR_MS = 3600000;
const LOOKS = 25;
const LOOK_EVERY_MS = 200;
const CONDITIONS = ["when_reading", "publisher_id", "portal_id"];

export let rules = [];
let latestLoad = 0;

export async function loadRules() {
  const load = ++latestLoad;
  const answer = await call("v1/rules");
  if (load === latestLoad) rules = answer.rules;
}

export const hasEnded = (rule) => rule.ends_at_ms <= serverNow();
export const isToCome = (rule) => rule.starts_at_ms > serverNow();

// The one in force that a button stands for.
export const ruleFor = (action, articleId, placement) =>
  rules.find(
    (rule) =>
      rule.action === action &&
      rule.article_id === articleId &&
      (rule.placement ?? "") === placement &&
      !(rule.factor < 1 || hasEnded(rule) || isToCome(rule) || CONDITIONS.some((name) => rule[name])),
  );

// Both say whether the workers have applied the change yet.
export async function addRule(action, article_id, placement, hours) {
  // Pins stand in the order of their ids, and the latest is to come first.
  const id = `desk-${1e13 - Date.now()}-${Math.random().toString(36).slice(2, 8)}`;
  const ends_at_ms = hours && action !== "block" ? serverNow() + hours * HOUR_MS : null;
  const factor = action === "boost" ? BOOST : null;
  await call(`v1/rules/${id}`, "PUT", { action, article_id, placement: placement || null, ends_at_ms, factor });
  return settles(id, true);
}

export async function removeRule(id) {
  await call(`v1/rules/${encodeURIComponent(id)}`, "DELETE");
  return settles(id, false);
}

async function settles(id, isWanted) {
  for (let look = 0; look < LOOKS; look++) {
    await loadRules().catch(console.warn);
    if (rules.some((rule) => rule.rule_id === id) === isWanted) return true;
    await new Promise((resolve) => setTimeout(resolve, LOOK_EVERY_MS));
  }
  return false;
}
