// Building and formatting. Whatever comes from outside enters the page as a text node, never as markup.
"use strict";

const byId = (id) => document.getElementById(id);

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter((child) => child != null));
  return node;
}

const small = (text, className = "") => element("small", { className }, text);
const empty = (text) => element("p", { className: "empty" }, text);

function table(header, rows) {
  const cell = (tag, content, column) => element(tag, { title: header[column] }, ...[content].flat());
  const row = (tag, cells) => element("tr", {}, ...cells.map((content, column) => cell(tag, content, column)));
  const body = element("tbody", {}, ...rows.map((cells) => row("td", cells)));
  return element("div", { className: "scroller" }, element("table", {}, element("thead", {}, row("th", header)), body));
}

// Leaves the nodes alone when nothing has changed, so that a refresh keeps a selection or a scroll position.
function fill(id, ...children) {
  const target = byId(id);
  const draft = element("div", {}, ...children);
  if (draft.innerHTML !== target.innerHTML) target.replaceChildren(...draft.childNodes);
}

const orDash = (format) => (value) => (value == null ? "–" : format(value));
const count = orDash((value) => Math.round(value).toLocaleString("en"));
const percent = orDash((value) => `${(100 * value).toFixed(1)}%`);
const decimal = orDash((value) => value.toFixed(3));
const duration = orDash((ms) => (ms < 1000 ? `${Math.round(ms)} ms` : `${(ms / 1000).toFixed(1)} s`));
const moment = orDash((ms) => new Date(ms).toISOString().slice(0, 16).replace("T", " "));
