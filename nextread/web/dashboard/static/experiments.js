// The A/B report.
import { byId, empty, fill, note, offer, small, table } from "./dom.js";
import { count, percent } from "./format.js";

const MEASURES = [
  { key: "click_rate", title: "Click rate", scale: 100, digits: 2, unit: "%", step: " points", better: 1 },
  { key: "bounce_rate", title: "Bounce rate", scale: 100, digits: 1, unit: "%", step: " points", better: -1 },
  { key: "seconds_after_click", title: "Time after click", scale: 1, digits: 0, unit: " s", step: " s", better: 1 },
  {
    key: "reading_seconds_per_reader",
    title: "Reading per reader",
    scale: 1,
    digits: 0,
    unit: " s",
    step: " s",
    better: 1,
  },
  { key: "conversions_per_reader", title: "Conversions per 100", scale: 100, digits: 2, unit: "", step: "", better: 1 },
];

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
  const remark = report.name && small(result.group === report.control ? `control, ${role}` : role);
  const counts = [result.readers, result.impressions, result.clicks].map(count);
  return [[result.group, remark], ...counts, ...MEASURES.map((measure) => measureCell(result, measure))];
}

// Lists the portals and the placements, and gives the comparison for the one that is chosen.
function chosenComparison(report) {
  const parts = new Map([["All", report?.overall]]);
  for (const [kind, split] of [
    ["Portal", report?.portals],
    ["Placement", report?.placements],
  ]) {
    const entries = Object.entries(split ?? {});
    for (const [name, comparison] of entries.length > 1 ? entries : []) parts.set(`${kind} ${name}`, comparison);
  }
  offer(
    "part",
    [...parts.keys()].map((name) => [name, name]),
  );
  return parts.get(byId("part").value);
}

export function showExperiment(report) {
  fill("experiment-name", report ? (report.name ?? "No experiment is running") : "Not known");
  const comparison = chosenComparison(report);
  const hasImpressions = comparison?.groups.some((result) => result.impressions);
  const header = ["Group", "Readers", "Impressions", "Clicks", ...MEASURES.map((measure) => measure.title)];
  const leftOut = (number, what) => (number ? note(`${what}: ${count(number)}`, "wary") : null);
  const absent = report
    ? "No impressions yet. The widget sends them, or you can."
    : "The monitor has given no figures.";
  fill(
    "experiment",
    hasImpressions
      ? table(
          header,
          comparison.groups.map((result) => groupRow(result, report)),
        )
      : empty(absent),
    comparison?.uneven ? note("The groups are uneven: do not trust these differences.", "bad") : null,
    leftOut(report?.clicks_without_impression, "Clicks left out for want of an impression"),
    leftOut(report?.impressions_of_unknown_groups, "Impressions left out, as the settings have no such group"),
  );
}
