// Keeps the overview up to date, and says when it is not.
import { call, keepRefreshing } from "./api.js";
import { byId, element, fill } from "./dom.js";
import { showExperiment } from "./experiments.js";
import { moment } from "./format.js";
import { showFeeds, showModels, showQuality, showRefusals, showTraffic, showTrending } from "./panels.js";
import { showTiles } from "./tiles.js";

const QUESTIONS_TO_JUDGE = 1000;
const STALE_AFTER_MS = 15000;
let latest = null;

function showState(text, kind, warnings) {
  fill("state", text);
  byId("state").className = `badge ${kind}`;
  fill("warnings", ...warnings.map((warning) => element("li", {}, warning)));
}

const isStale = ({ running, figures, now_ms }) => !running.monitor || now_ms - figures?.at_ms > STALE_AFTER_MS;

function warningsOf(stats) {
  const { service, figures, running } = stats;
  const recent = figures?.quality.recent;
  return [
    !service.ready && "Lists are not going out.",
    ...service.problems.map((problem) => problem.cause),
    running.monitor && isStale(stats) && "The monitor is behind with its figures.",
    recent?.questions >= QUESTIONS_TO_JUDGE &&
      recent.recall.served < recent.recall.popular - 0.02 &&
      "Recall has lately been below that of the popular baseline.",
    figures?.experiment.overall.uneven && "The experiment's groups are uneven.",
  ].filter(Boolean);
}

function showAge(stats, isAnswered) {
  const since = (ms) => (ms ? `stale, from ${moment(ms)} UTC` : "no figures");
  const staleness = isAnswered && !isStale(stats) ? "" : since(stats.figures?.at_ms);
  for (const section of document.querySelectorAll("[data-monitored]")) {
    section.classList.toggle("stale", Boolean(staleness));
    section.querySelector("mark").textContent = staleness;
  }
  showTiles(stats, staleness, isAnswered ? "" : since(stats.now_ms));
}

function showStats(stats) {
  const { service, figures } = stats;
  const warnings = warningsOf(stats);
  if (!service.ready) showState("Not ready", "bad", warnings);
  else if (warnings.length) showState("Needs attention", "wary", warnings);
  else showState("Ready", "good", warnings);
  fill("subtitle", figures?.event_ms ? `Latest pageview ${moment(figures.event_ms)} UTC` : "");
  byId("first-steps").hidden = Boolean(figures?.event_ms || service.lists);
  showAge(stats, true);
  showQuality(figures?.quality);
  showTraffic(figures?.traffic);
  showExperiment(figures?.experiment);
  showModels(stats.models, service.model_version);
  showFeeds(service.feeds);
  showRefusals(stats);
}

async function refresh() {
  const trending = showTrending();
  try {
    latest = await call("v1/stats");
    showStats(latest);
  } catch (error) {
    showState("No answer", "bad", [`These figures are not current. ${error.message}`]);
    if (latest) showAge(latest, false);
  }
  await trending;
}

fill(
  "snippet",
  `<script async src="${new URL("public/widget.js", location.href)}" data-consent="yes"></script>\n`,
  '<nextread-list style="display: block; min-height: 26rem"></nextread-list>',
);
byId("part").addEventListener("change", () => showExperiment(latest?.figures?.experiment));
keepRefreshing(refresh);
