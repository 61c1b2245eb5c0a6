// What the service is told about this page.
import { tag } from "./service.js";

export const LONGEST_URL = 2048;

export function canonicalUrl() {
  const named =
    document.querySelector('link[rel~="canonical" i]')?.href ||
    document.querySelector('meta[property="og:url"]')?.content;
  return (named || location.href.split("#")[0]).slice(0, LONGEST_URL);
}

export function thisPage() {
  const { portal, subscriber } = tag.dataset;
  const is_subscriber = subscriber ? /^(yes|true)$/i.test(subscriber) : null;
  return { url: canonicalUrl(), portal_id: portal || null, is_subscriber };
}

// Only the referrer's host: its path may be private.
export function arrival() {
  const host = document.referrer && new URL(document.referrer).host;
  return {
    device: matchMedia("(pointer: coarse)").matches ? "mobile" : "desktop",
    referrer: host === location.host ? "internal" : host || "direct",
  };
}
