// The overview's charts and lists.
import { call } from "./api.js";
import { chart, wholeNumbers } from "./charts.js";
import { element, empty, fill, headline, small, table } from "./dom.js";
import { count, decimal, moment } from "./format.js";

export function showQuality(quality) {
  const emptyText = "No reader has gone on to a second article yet.";
  const shares = { emptyText, yaxis: { tickformat: ".0%", hoverformat: ".1%" } };
  chart("recall", quality?.times_ms, quality?.recall ?? {}, shares);
  chart("mrr", quality?.times_ms, quality?.mrr ?? {}, { emptyText, yaxis: { hoverformat: ".3f" } });
  chart("coverage", quality?.hours_ms, quality?.coverage ?? {}, shares);
}

export function showTraffic(traffic) {
  const { times_ms, lists_per_s = [], events_per_s = [], latency_ms = {}, lag = [] } = traffic?.series ?? {};
  const emptyText = "Nothing measured yet.";
  const logarithmic = { type: "log", tickvals: [1, 3, 10, 30, 100, 300, 1e3, 3e3, 1e4, 1e5], tickformat: ",.0f" };
  const rates = { lists: lists_per_s, "events in": events_per_s };
  chart("throughput", times_ms, rates, { emptyText, yaxis: wholeNumbers(lists_per_s, events_per_s) });
  chart("latency", times_ms, latency_ms, { emptyText: "No lists in the last hour.", yaxis: logarithmic });
  chart("lag", times_ms, { lag }, { emptyText, yaxis: wholeNumbers(lag) });
}

export function showModels(models, liveVersion) {
  const rows = models.map((model) => {
    const marks = [model.version === liveVersion && "live", model.pinned && "pinned", !model.ranks && "no ranker"];
    const name = [model.version, ...marks.filter(Boolean)].join(" · ");
    return [name, moment(model.trained_through_ms), decimal(model.holdout_mrr), decimal(model.previous_mrr)];
  });
  const header = ["Version", "Trained through", "MRR", "Before it"];
  fill("models", rows.length ? table(header, rows) : empty("No model yet. Lists come from the live signals."));
}

export async function showTrending() {
  try {
    const entries = (await call("v1/trending")).items.map((item) => element("li", {}, headline(item)));
    fill("trending", entries.length ? element("ol", {}, ...entries) : empty("Nothing is being read yet."));
  } catch (error) {
    fill("trending", empty(error.message));
  }
}

export function showFeeds(feeds) {
  const entry = ({ name, entries, read_ms, fault }) => {
    const state = read_ms ? `${count(entries)} entries at ${moment(read_ms)} UTC` : "not read yet";
    return element("li", {}, name, small(state), fault && small(`It ${fault}`, "bad"));
  };
  fill("feeds", ...(feeds.length ? [element("h4", {}, "Feeds"), element("ul", {}, ...feeds.map(entry))] : []));
}

export function showRefusals({ figures, refused_writes }) {
  const { times_ms, dead_letters = [] } = figures?.traffic.series ?? {};
  const curves = dead_letters.some(Boolean) ? { refused: dead_letters } : {};
  const yaxis = wholeNumbers(dead_letters);
  chart("dead-letters", times_ms, curves, { emptyText: "No dead letters in the last hour.", bars: true, yaxis });
  const entry = ({ reason, topic = "HTTP", at_ms, message }) =>
    element("li", {}, reason, small(`${topic}, ${moment(at_ms)} UTC`), message && element("pre", {}, message));
  const latest = [...(figures?.latest_dead_letters ?? []), ...refused_writes].sort((a, b) => b.at_ms - a.at_ms);
  fill("refusals", element("ul", {}, ...latest.map(entry)));
}
