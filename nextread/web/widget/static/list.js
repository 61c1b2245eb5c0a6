// <nextread-list>. What the site has put inside it stays until there is a list to show.
import { noteClick } from "./clicks.js";
import { hasConsent, postAsReader } from "./consent.js";
import { framed, itemFor } from "./markup.js";
import { thisPage } from "./page.js";
import { post, warn } from "./service.js";
import { whenSeen } from "./visibility.js";

export class List extends HTMLElement {
  #loads = 0;
  #list = null;
  #stopWatching = null;
  isSeen = false;

  constructor() {
    super();
    for (const kind of ["click", "auxclick", "contextmenu"]) {
      this.addEventListener(kind, (event) => this.#follow(event.target.closest("a[href]")));
    }
  }

  connectedCallback() {
    if (!this.isSeen) this.load();
  }

  disconnectedCallback() {
    this.#stopWatching?.();
  }

  async load() {
    const load = ++this.#loads;
    const limit = Number(this.getAttribute("limit")) || null;
    const body = { ...thisPage(), placement: this.getAttribute("placement") || null, limit };
    const list = (await postAsReader("lists", body).catch(warn)) ?? (await post("lists", body).catch(warn));
    if (!list || load !== this.#loads) return;
    this.forget();
    const isSitesOwn = list.strategy === "existing";
    const shown = isSitesOwn ? [] : this.#show(list);
    if (!isSitesOwn && !shown.length) return;
    this.#list = { ...list, shown };
    this.isSeen = false;
    this.#stopWatching = whenSeen(this, () => this.#noteSeen());
  }

  // Nothing more is reported of the list in view.
  forget() {
    this.#stopWatching?.();
    this.#list = null;
  }

  // Gives the places of the items that it shows. On the screen, those are as many as fit the room that was reserved.
  #show(list) {
    const items = list.items.map((item) => itemFor(item, this));
    const shown = items.filter(Boolean);
    if (!shown.length) return [];
    const { top, height } = this.getBoundingClientRect();
    const mustFit = top < innerHeight && Number.parseFloat(getComputedStyle(this).minHeight) > 0;
    this.style.display = this.style.display.replace(/^block$/, "flow-root"); // keeps the heading's margin inside
    this.replaceChildren(...framed(shown, this, Boolean(list.receipt)));
    while (mustFit && shown.length > 1 && this.getBoundingClientRect().height > height + 1) shown.pop().remove();
    return shown.map((item) => items.indexOf(item));
  }

  #noteSeen() {
    if (this.isSeen) return;
    this.isSeen = true;
    this.#stopWatching();
    const { receipt, shown } = this.#list;
    if (receipt && hasConsent()) post("impressions", { receipt, shown }).catch(warn);
  }

  #follow(link) {
    if (!link || !this.#list?.receipt) return;
    this.#noteSeen();
    try {
      noteClick(link.href, this.#list.recommendation_id);
    } catch (error) {
      warn(error);
    }
  }
}
