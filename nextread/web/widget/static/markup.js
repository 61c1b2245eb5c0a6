// The list's elements. They are plain ones in the page itself, so the site's styles apply. Text never becomes markup.

// Any rule of the site's wins over a layer.
const STYLES = `@layer nextread {
nextread-list { display: flow-root; overflow-wrap: anywhere }
nextread-list ol { margin: 0; padding: 0; list-style: none }
nextread-list li a { display: flex; align-items: center; gap: .75em; min-height: 24px; padding-block: .35em }
nextread-list img { flex: none; object-fit: cover }
nextread-list small { display: block }
nextread-list details { margin-top: .5em; font-size: .85em }
}`;
const WORDS = {
  heading: "Read next",
  why: "Why these stories?",
  "why-personal":
    "They follow from what you and others have read on this site. This browser keeps a random id for that.",
  "why-anonymous": "They follow from this page and from what others are reading. Nothing about you is stored.",
};
const REASONS = {
  taste: "Fits what you read",
  read_next: "Others read this next",
  trending: "Much read now",
  new: "New",
  exploration: "New",
  pinned: "Editors' pick",
  boosted: "Editors' pick",
};

function element(name, properties, ...children) {
  const node = Object.assign(document.createElement(name), properties);
  node.append(...children.filter(Boolean));
  return node;
}

function webAddress(text) {
  const { protocol, href } = element("a", { href: text ?? "" });
  return text && /^https?:$/.test(protocol) ? href : null;
}

export function addStyles() {
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(STYLES);
  document.adoptedStyleSheets = [sheet, ...document.adoptedStyleSheets];
}

// Null for an item that cannot be linked to.
export function itemFor({ title, url, image_url, reason }, host) {
  const [href, src] = [webAddress(url), !host.hasAttribute("no-images") && webAddress(image_url)];
  if (!href || !title) return null;
  const image = src && element("img", { loading: "lazy", alt: "", width: 64, height: 48, src });
  const note = host.hasAttribute("reasons") && REASONS[reason] && element("small", {}, REASONS[reason]);
  const item = element("li", {}, element("a", { href }, image, element("span", { dir: "auto" }, title, note)));
  item.dataset.reason = reason;
  return item;
}

export function framed(items, host, isPersonal) {
  const words = (name) => host.getAttribute(name) ?? WORDS[name];
  const why = [element("summary", {}, words("why")), words(isPersonal ? "why-personal" : "why-anonymous")];
  return [
    words("heading") && element("h2", {}, words("heading")),
    element("ol", {}, ...items),
    words("why") && element("details", {}, ...why),
  ].filter(Boolean);
}
