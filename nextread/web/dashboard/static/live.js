// Keeps the dashboard up to date.
"use strict";

const REFRESH_MS = 3000;
const QUESTIONS_TO_JUDGE = 1000;
let latest = null;

function showState(text, isGood, warnings) {
  fill("state", text);
  byId("state").className = `badge ${isGood ? "good" : "bad"}`;
  fill("warnings", ...warnings.filter(Boolean).map((warning) => element("li", {}, warning)));
}

function warningsOf({ service, figures }) {
  const recent = figures?.quality.recent;
  return [
    !service.ready && "Lists are not going out.",
    ...service.problems.map((problem) => problem.cause),
    recent?.questions >= QUESTIONS_TO_JUDGE &&
      recent.recall.served < recent.recall.popular - 0.02 &&
      "Recall has lately been below that of the popular baseline.",
    figures?.experiment.overall.uneven && "The experiment's groups are uneven.",
  ];
}

function showDeadLetters(figures) {
  const { times_ms, dead_letters = [] } = figures?.traffic.series ?? {};
  const curves = dead_letters.some(Boolean) ? { refused: dead_letters } : {};
  const yaxis = wholeNumbers(dead_letters);
  chart("dead-letters", times_ms, curves, { emptyText: "None in the last hour.", bars: true, yaxis });
  const entry = ({ reason, topic, at_ms }) => element("li", {}, reason, small(`${topic}, ${moment(at_ms)}`));
  fill("refusals", element("ul", {}, ...(figures?.latest_dead_letters ?? []).map(entry)));
}

function showStats(stats) {
  const { service, figures } = stats;
  const latency = figures?.traffic.recent_latency_ms;
  showState(service.ready ? "Ready" : "Not ready", service.ready, warningsOf(stats));
  fill("subtitle", figures?.event_ms ? `Latest pageview ${moment(figures.event_ms)} UTC` : "Waiting for pageviews");
  showTiles([
    ...qualityTiles(figures?.quality.overall, "served"),
    ["Lists a second", count(figures?.traffic.recent_lists_per_s), `workers: ${service.workers}`],
    ["Median latency", duration(latency?.p50), `p99: ${duration(latency?.p99)}`],
    ["Lag", count(service.lag), `to embed: ${count(stats.embedder_backlog)}`],
    ["Live model", count(service.model_version), `versions kept: ${stats.models.length}`],
    ["Dead letters", count(figures?.dead_letters), "in all"],
  ]);
  showQuality(figures?.quality);
  showTraffic(figures?.traffic);
  showExperiment(figures?.experiment);
  showModels(stats.models, service.model_version);
  showDeadLetters(figures);
}

async function refresh() {
  if (!document.hidden) {
    const trending = showTrending();
    try {
      latest = await getJson("v1/stats");
      showStats(latest);
    } catch (error) {
      showState("No answer", false, [`These figures are not current. ${error.message}`]);
    }
    await trending;
  }
  setTimeout(refresh, REFRESH_MS);
}

byId("part").addEventListener("change", () => showExperiment(latest?.figures?.experiment));
refresh();
