// The list of rules, in words.
import { call } from "./api.js";
import { byId, element, empty, fill, headline, small } from "./dom.js";
import { localMoment } from "./format.js";
import { button, row } from "./rows.js";
import { hasEnded, isToCome, rules } from "./rulebook.js";

const LOOKED_UP_AT_ONCE = 20;
const articles = new Map();

function subjectOf({ article_id, category, tag, author }) {
  if (article_id) return articles.get(article_id) ?? { title: article_id };
  return { title: category ? `the category ${category}` : tag ? `the tag ${tag}` : `the author ${author}` };
}

function effectOf({ action, position, factor }) {
  if (action === "block") return "Blocked";
  if (action === "pin") return `Pinned to place ${position ?? 1}`;
  return `${factor < 1 ? "Buried" : "Boosted"} ×${factor}`;
}

const limitsOf = (rule) =>
  [
    rule.placement ? `in ${rule.placement}` : "in all placements",
    rule.portal_id && `on ${rule.portal_id}`,
    rule.publisher_id && `at ${rule.publisher_id}`,
    rule.when_reading && `beside ${subjectOf(rule.when_reading).title}`,
    isToCome(rule) && `only from ${localMoment(rule.starts_at_ms)}`,
    rule.ends_at_ms ? `until ${localMoment(rule.ends_at_ms)}` : "until undone",
  ].filter(Boolean);

function ruleRow(rule) {
  const [subject, effect] = [subjectOf(rule), effectOf(rule)];
  const words = [element("strong", {}, `${effect}: `), headline(subject), small(limitsOf(rule).join(", "))];
  const data = { action: "undo", rule: rule.rule_id };
  return row(element("div", {}, ...words), button(hasEnded(rule) ? "Remove" : "Undo", subject.title, data));
}

async function lookUp(id) {
  try {
    const { title, url } = await call(`v1/articles/${encodeURIComponent(id)}`);
    articles.set(id, { title: title || id, url });
  } catch (error) {
    if (error.status === 404) articles.set(id, { title: `${id} (unknown or withdrawn)` });
  }
}

export async function showRules() {
  const unknown = new Set(rules.map((rule) => rule.article_id).filter((id) => id && !articles.has(id)));
  await Promise.all([...unknown].slice(0, LOOKED_UP_AT_ONCE).map(lookUp));
  const { current = [], ended = [] } = Object.groupBy(rules, (rule) => (hasEnded(rule) ? "ended" : "current"));
  fill("rules", current.length ? element("ul", {}, ...current.map(ruleRow)) : empty("There are none."));
  fill("ended-rules", element("ul", {}, ...ended.map(ruleRow)));
  byId("ended").hidden = !ended.length;
}
