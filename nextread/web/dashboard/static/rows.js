// An article with its three buttons.
import { byId, element, headline, small } from "./dom.js";
import { ruleFor } from "./rulebook.js";

const ACTIONS = { block: "Block", pin: "Pin", boost: "Boost" };

export const row = (content, ...buttons) =>
  element(
    "li",
    {},
    element("div", { className: "row" }, content, element("div", { className: "actions" }, ...buttons)),
  );

// `data` says what a click on it is to do.
export function button(text, subject, data) {
  const node = element("button", { type: "button", name: `${data.action} ${data.article ?? data.rule}` }, text);
  node.ariaLabel = `${text}: ${subject}`;
  Object.assign(node.dataset, { ...data, subject });
  return node;
}

export function articleRow(article, remark) {
  const buttons = Object.entries(ACTIONS).map(([action, text]) => {
    const rule = ruleFor(action, article.article_id, byId("scope").value);
    const data = { action, article: article.article_id, rule: rule?.rule_id ?? "" };
    return Object.assign(button(text, article.title || article.article_id, data), { ariaPressed: Boolean(rule) });
  });
  return row(element("div", {}, headline(article), small(remark)), ...buttons);
}
