// One pageview: it is reported when it begins, and with its depth and time whenever the reader leaves.
import { clicksBefore } from "./clicks.js";
import { hasConsent, postAsReader } from "./consent.js";
import { arrival, thisPage } from "./page.js";
import { post, warn } from "./service.js";

const IDLE_AFTER_MS = 30000;

export class Reading {
  page = thisPage();
  openedMs = Date.now();
  activeMs = Date.now();
  depth = 0;
  seconds = 0;
  reportedSeconds = 0;

  async begin() {
    if (this.hasBegun || document.hidden || !hasConsent()) return;
    this.hasBegun = true;
    const body = { ...this.page, ...arrival(), clicks: clicksBefore(this.openedMs) };
    const answer = await postAsReader("pageviews", body).catch(warn);
    this.receipt = answer?.receipt;
    if (answer?.is_article === false) console.debug(`nextread: no article has the URL ${this.page.url}`);
  }

  noteActivity() {
    this.activeMs = Date.now();
  }

  // Once a second.
  tick() {
    if (document.hidden || !this.receipt) return;
    if (Date.now() - this.activeMs < IDLE_AFTER_MS) this.seconds += 1;
    const text = document.querySelector("article:has(h1)") ?? document.querySelector("main") ?? document.body;
    const { top, height } = text.getBoundingClientRect();
    this.depth = Math.max(this.depth, Math.min((innerHeight - top) / (height || 1), 1));
  }

  report() {
    if (this.seconds === this.reportedSeconds || !hasConsent()) return;
    this.reportedSeconds = this.seconds;
    post("readings", { receipt: this.receipt, fraction_read: this.depth, engaged_s: this.seconds }).catch(warn);
  }
}
