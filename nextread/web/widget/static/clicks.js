// A click is noted here, and the pageview that it leads to takes the note along.
import { store, stored } from "./consent.js";
import { LONGEST_URL } from "./page.js";

const MOST_CLICKS = 5;
const CLICK_LASTS_MS = 10 * 60000;

const clicksSince = (ms) => (stored()?.clicks ?? []).filter((click) => click.at > ms - CLICK_LASTS_MS);

export function noteClick(url, recommendation_id) {
  const click = { url: url.slice(0, LONGEST_URL), recommendation_id, at: Date.now() };
  const others = clicksSince(click.at).filter((other) => other.url !== click.url);
  store({ clicks: [click, ...others].slice(0, MOST_CLICKS) });
}

// A tab that was opened in the background may be looked at much later.
export const clicksBefore = (openedMs) =>
  clicksSince(openedMs).map(({ url, recommendation_id }) => ({ url, recommendation_id }));
