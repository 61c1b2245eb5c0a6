// The A/B report.
"use strict";

const MEASURES = [
  { key: "click_rate", title: "Click rate", scale: 100, digits: 2, unit: "%", step: " points", better: 1 },
  { key: "bounce_rate", title: "Bounce rate", scale: 100, digits: 1, unit: "%", step: " points", better: -1 },
  { key: "seconds_after_click", title: "Time after click", scale: 1, digits: 0, unit: " s", step: " s", better: 1 },
];
const ALL_PORTALS = ""; // no portal has an empty id

function measureCell(result, { key, scale, digits, unit, step, better }) {
  const number = (value) => (value * scale).toFixed(digits);
  const margin = (interval) => (interval.margin == null ? "" : ` ± ${number(interval.margin)}`);
  const [own, change] = [result.measures[key], result.differences[key]];
  if (own.value == null) return "–";
  const cell = [number(own.value) + unit + margin(own)];
  if (change?.value == null) return cell;
  if (change.margin == null) return [...cell, small("too few to compare")];
  const verdict = Math.abs(change.value) <= change.margin ? "unclear" : change.value * better > 0 ? "better" : "worse";
  const text = `${change.value < 0 ? "−" : "+"}${number(Math.abs(change.value))}${margin(change)}${step}, ${verdict}`;
  return [...cell, small(text, { better: "good", worse: "bad" }[verdict])];
}

function groupRow(result, report) {
  const role = result.expected_share == null ? "not dealt by chance" : `${percent(result.expected_share)} expected`;
  const note = report.name && small(result.group === report.control ? `control, ${role}` : role);
  const counts = [result.readers, result.impressions, result.clicks].map(count);
  return [[result.group, note], ...counts, ...MEASURES.map((measure) => measureCell(result, measure))];
}

function showPortals(names) {
  const select = byId("portal");
  const chosen = select.value;
  fill("portal", new Option("All", ALL_PORTALS), ...names.map((name) => new Option(name, name)));
  select.value = names.includes(chosen) ? chosen : ALL_PORTALS;
  select.parentElement.hidden = names.length < 2;
  return select.value;
}

function showExperiment(report) {
  fill("experiment-name", report?.name ?? "No experiment is running");
  const portal = showPortals(Object.keys(report?.portals ?? {}));
  const comparison = portal === ALL_PORTALS ? report?.overall : report.portals[portal];
  const hasImpressions = comparison?.groups.some((result) => result.impressions);
  const header = ["Group", "Readers", "Impressions", "Clicks", ...MEASURES.map((measure) => measure.title)];
  const note = (text, kind = "") => element("p", { className: `note ${kind}` }, text);
  fill(
    "experiment",
    hasImpressions
      ? table(header, comparison.groups.map((result) => groupRow(result, report)))
      : empty("No impressions yet. Send one for each list that a reader is shown."),
    comparison?.uneven ? note("The groups are uneven: do not trust these differences.", "bad") : null,
    report?.clicks_without_impression
      ? note(`Clicks left out for want of an impression: ${count(report.clicks_without_impression)}`)
      : null,
  );
}
