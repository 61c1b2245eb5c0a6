// The headline figures.
import { element, fill, small } from "./dom.js";
import { count, decimal, duration, percent, rate } from "./format.js";

function monitoredTiles(figures, workers) {
  const [scores, latency] = [figures?.quality.overall, figures?.traffic.recent_latency_ms];
  return [
    ["Recall@10", percent(scores?.recall.served), `popular: ${percent(scores?.recall.popular)}`],
    ["MRR@10", decimal(scores?.mrr.served), `popular: ${decimal(scores?.mrr.popular)}`],
    ["Next reads", count(scores?.questions), "scored so far"],
    ["Lists a second", rate(figures?.traffic.recent_lists_per_s), `workers: ${workers}`],
    ["Median latency", duration(latency?.p50), `p99: ${duration(latency?.p99)}`],
    ["Dead letters", count(figures?.dead_letters), "in all"],
  ];
}

function tile([name, value, remark], staleness) {
  const figure = element("dd", {}, value, small(remark), staleness ? small(staleness, "wary") : null);
  return element("div", { className: staleness ? "stale" : "" }, element("dt", {}, name), figure);
}

// Each staleness is a remark on the age of those figures, or empty if they are current.
export function showTiles({ service, figures, embedder_backlog, models }, monitorStaleness, serviceStaleness) {
  const own = [
    ["Lag", count(service.lag), `to embed: ${count(embedder_backlog)}`],
    ["Live model", count(service.model_version), `versions kept: ${models.length}`],
  ];
  fill(
    "tiles",
    ...monitoredTiles(figures, service.workers).map((entry) => tile(entry, monitorStaleness)),
    ...own.map((entry) => tile(entry, serviceStaleness)),
  );
}
