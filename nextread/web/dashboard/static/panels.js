// The panels that the live dashboard and a saved report share.
"use strict";

function showTiles(tiles) {
  const tile = ([name, value, note]) =>
    element("div", {}, element("dt", {}, name), element("dd", {}, value, small(note)));
  fill("tiles", ...tiles.map(tile));
}

function qualityTiles(scores, name) {
  return [
    ["Recall@10", percent(scores?.recall[name]), `popular: ${percent(scores?.recall.popular)}`],
    ["MRR@10", decimal(scores?.mrr[name]), `popular: ${decimal(scores?.mrr.popular)}`],
    ["Next reads", count(scores?.questions), "scored so far"],
  ];
}

function showQuality(quality) {
  const emptyText = "No reader has gone on to a second article yet.";
  const shares = { emptyText, yaxis: { tickformat: ".0%", hoverformat: ".1%" } };
  chart("recall", quality?.times_ms, quality?.recall ?? {}, shares);
  chart("mrr", quality?.times_ms, quality?.mrr ?? {}, { emptyText, yaxis: { hoverformat: ".3f" } });
  chart("coverage", quality?.hours_ms, quality?.coverage ?? {}, shares);
}

function showTraffic(traffic) {
  const { times_ms, lists_per_s = [], events_per_s = [], latency_ms = {}, lag = [] } = traffic?.series ?? {};
  const emptyText = "Nothing measured yet.";
  const logarithmic = { type: "log", tickvals: [1, 3, 10, 30, 100, 300, 1e3, 3e3, 1e4, 1e5], tickformat: ",.0f" };
  const rates = { lists: lists_per_s, "events in": events_per_s };
  chart("throughput", times_ms, rates, { emptyText, yaxis: wholeNumbers(lists_per_s, events_per_s) });
  chart("latency", times_ms, latency_ms, { emptyText: "No lists in the last hour.", yaxis: logarithmic });
  chart("lag", times_ms, { lag }, { emptyText, yaxis: wholeNumbers(lag) });
}

function showModels(models, liveVersion) {
  const rows = models.map((model) => {
    const marks = [model.version === liveVersion && "live", model.pinned && "pinned", !model.ranks && "no ranker"];
    const name = [model.version, ...marks.filter(Boolean)].join(" · ");
    return [name, moment(model.trained_through_ms), decimal(model.holdout_mrr), decimal(model.previous_mrr)];
  });
  const header = ["Version", "Trained through", "MRR", "Before it"];
  fill("models", rows.length ? table(header, rows) : empty("No model yet. Lists come from the live signals."));
}
