// Plotly reads markup in its labels, so only the product's own names may reach it.
import { byId, empty } from "./dom.js";

const COLOURS = ["#2f74e8", "#e08a1e", "#1fa187", "#b565d8"];
const GREY = "#8791a3";
const GRID = "rgba(135, 145, 163, 0.2)";
const SHORTEST_SPAN_MS = 60000;

const asDate = (ms) => new Date(ms).toISOString().slice(0, -1);

function tracesOf(x, curves, bars) {
  const coloured = Object.keys(curves).filter((name) => name !== "popular");
  return Object.entries(curves).map(([name, y]) => {
    const color = COLOURS[coloured.indexOf(name)] ?? GREY;
    if (bars) return { name, x, y, type: "bar", marker: { color } };
    // A point with no neighbour has no line to show it.
    const size = y.map((_, i) => (y[i - 1] == null && y[i + 1] == null ? 6 : 0));
    const line = { color, width: 2, dash: name === "popular" ? "dot" : "solid" };
    const marker = { color, size, opacity: 1, line: { width: 0 } };
    return { name, x, y, mode: "lines+markers", line, marker, cliponaxis: false };
  });
}

// Around a lone point Plotly would label each fraction of a millisecond.
function timeAxis(timesMs) {
  const [first, last] = [timesMs[0], timesMs.at(-1)];
  const axis = { type: "date", showgrid: false, nticks: 4, tickangle: 0, ticklabelstandoff: 6, linecolor: GRID };
  if (last - first >= SHORTEST_SPAN_MS) return { ...axis, autorange: true };
  return { ...axis, range: [first - SHORTEST_SPAN_MS, last + SHORTEST_SPAN_MS].map(asDate), dtick: SHORTEST_SPAN_MS };
}

export function chart(id, timesMs, curves, { emptyText, yaxis = {}, bars = false }) {
  const target = byId(id);
  if (!Object.values(curves).some((values) => values.some((value) => value != null))) {
    Plotly.purge(target);
    target.replaceChildren(empty(emptyText));
    return;
  }
  target.querySelector(".empty")?.remove();
  const traces = tracesOf(timesMs.map(asDate), curves, bars);
  const layout = {
    margin: { t: 8, r: 16, b: 42, l: 40 },
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    font: { family: "system-ui, sans-serif", size: 11 },
    hovermode: "x unified",
    dragmode: matchMedia("(any-pointer: coarse)").matches ? false : "zoom", // a swipe is for scrolling
    showlegend: traces.length > 1,
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" },
    xaxis: timeAxis(timesMs),
    yaxis: {
      rangemode: "tozero",
      gridcolor: GRID,
      zeroline: false,
      nticks: 6,
      fixedrange: true,
      automargin: true,
      ...yaxis,
    },
    uirevision: id, // a zoom outlasts the refresh
  };
  Plotly.react(target, traces, layout, { displayModeBar: false, responsive: true, showTips: false });
}

// Nothing can be drawn anew while a page is printed, so the charts are scaled to their cards instead.
addEventListener("beforeprint", () => {
  for (const svg of document.querySelectorAll(".main-svg")) {
    svg.setAttribute("viewBox", `0 0 ${svg.getAttribute("width")} ${svg.getAttribute("height")}`);
  }
});
addEventListener("afterprint", () => {
  for (const svg of document.querySelectorAll(".main-svg")) svg.removeAttribute("viewBox");
});

// Keeps an axis of whole numbers from ticking in fractions, or below zero, while its values are small.
export const wholeNumbers = (...series) =>
  series.flat().every((value) => value < 4) ? { range: [0, 4], dtick: 1 } : { hoverformat: ",.0f" };
