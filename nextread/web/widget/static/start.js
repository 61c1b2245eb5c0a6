// Ties the parts to the page's events.
import { forgetIfRefused, hasConsent } from "./consent.js";
import { List } from "./list.js";
import { addStyles } from "./markup.js";
import { canonicalUrl } from "./page.js";
import { Reading } from "./reading.js";
import { tag, warn } from "./service.js";

const NAME = "nextread-list";
const lists = () => [...document.querySelectorAll(NAME)];
let reading;
let hadConsent;

function followConsent() {
  if (hasConsent() !== hadConsent) {
    hadConsent = hasConsent();
    reading = new Reading();
    reading.begin();
    for (const list of lists()) {
      if (!hadConsent) list.forget();
      if (!hadConsent || !list.isSeen) list.load();
    }
  }
  forgetIfRefused();
}

// A site that changes its articles without loading a page changes its canonical URL.
function tick() {
  if (canonicalUrl() !== reading.page.url) {
    reading.report();
    reading = new Reading();
    reading.begin();
    for (const list of lists()) list.load();
  }
  reading.tick();
}

const guarded = (job) => () => {
  try {
    job();
  } catch (error) {
    warn(error);
  }
};

function start() {
  if (customElements.get(NAME)) return;
  hadConsent = hasConsent();
  reading = new Reading();
  reading.begin();
  addStyles();
  customElements.define(NAME, List);
  new MutationObserver(guarded(followConsent)).observe(tag, { attributeFilter: ["data-consent"] });
  setInterval(guarded(tick), 1000);
  for (const kind of ["scroll", "pointermove", "pointerdown", "keydown"]) {
    addEventListener(kind, () => reading.noteActivity(), { capture: true, passive: true });
  }
  addEventListener("pagehide", () => reading.report());
  document.addEventListener("visibilitychange", () => (document.hidden ? reading.report() : reading.begin()));
  forgetIfRefused();
}

if (document.readyState === "loading") document.addEventListener("DOMContentLoaded", guarded(start));
else guarded(start)();
