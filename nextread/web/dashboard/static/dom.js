// Building the page. Whatever comes from outside enters it as a text node, never as markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter((child) => child != null));
  return node;
}

export const small = (text, className = "") => element("small", { className }, text);
export const empty = (text) => element("p", { className: "empty" }, text);
export const note = (text, kind = "") => element("p", { className: `note ${kind}` }, text);

export function table(header, rows) {
  const cell = (tag, content, column) => element(tag, { title: header[column] }, ...[content].flat());
  const row = (tag, cells) => element("tr", {}, ...cells.map((content, column) => cell(tag, content, column)));
  const body = element("tbody", {}, ...rows.map((cells) => row("td", cells)));
  return element("div", { className: "scroller" }, element("table", {}, element("thead", {}, row("th", header)), body));
}

export function headline({ article_id, title, url }) {
  const text = title || article_id || "An article that is no longer known";
  const isWebAddress = /^https?:\/\//i.test(url ?? "");
  return isWebAddress ? element("a", { href: url, name: url, target: "_blank", rel: "noreferrer" }, text) : text;
}

// A refresh keeps a selection and a scroll position if nothing has changed, and else the focus, which goes by `name`.
export function fill(id, ...children) {
  const [target, draft] = [byId(id), element("div", {}, ...children)];
  if (draft.innerHTML === target.innerHTML) return;
  const focused = target.contains(document.activeElement) && document.activeElement.name;
  target.replaceChildren(...draft.childNodes);
  if (focused)
    [...target.querySelectorAll("[name]")].find(({ name }) => name === focused)?.focus({ preventScroll: true });
}

// Keeps the choice if it is still there, and hides a list that leaves none. `choices` are pairs of value and text.
export function offer(id, choices) {
  const select = byId(id);
  const chosen = select.value;
  fill(id, ...choices.map(([value, text]) => new Option(text, value)));
  select.value = choices.some(([value]) => value === chosen) ? chosen : choices[0][0];
  select.parentElement.hidden = choices.length < 2;
}
