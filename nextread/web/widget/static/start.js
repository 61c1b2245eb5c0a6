// Ties the parts to the page's events.
import { forgetIfRefused, hasConsent, isRefusal } from "./consent.js";
import { List } from "./list.js";
import { addStyles } from "./markup.js";
import { canonicalUrl } from "./page.js";
import { Reading } from "./reading.js";
import { tag, warn } from "./service.js";

const NAME = "nextread-list";
const lists = () => [...document.querySelectorAll(NAME)];
let reading;
let hadConsent;

function beginReading() {
  reading = new Reading();
  reading.begin();
}

// Changes come in batches, so a "no" that is at once followed by "yes", as at a logout, shows only as an old value.
function followConsent(changes) {
  const earlierAnswers = changes.map((change) => change.oldValue);
  const hasReaderGone = hadConsent && (!hasConsent() || earlierAnswers.some(isRefusal));
  try {
    forgetIfRefused(...earlierAnswers);
  } catch (error) {
    warn(error);
  }
  if (!hasReaderGone && hasConsent() === hadConsent) return;
  hadConsent = hasConsent();
  beginReading();
  for (const list of lists()) {
    if (hasReaderGone) list.forget();
    if (hasReaderGone || !list.isSeen) list.load();
  }
}

// A site that changes its articles without loading a page changes its canonical URL.
function tick() {
  if (canonicalUrl() !== reading.page.url) {
    reading.report();
    beginReading();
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
  beginReading();
  addStyles();
  customElements.define(NAME, List);
  new MutationObserver(followConsent).observe(tag, { attributeFilter: ["data-consent"], attributeOldValue: true });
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
