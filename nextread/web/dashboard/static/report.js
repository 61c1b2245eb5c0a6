// Draws a saved report from the figures inside its own file.
"use strict";

const report = JSON.parse(byId("report").textContent);
document.querySelectorAll("[data-live]").forEach((node) => node.remove());
document.title = `nextread: ${report.title}`;
fill("state", report.title);
showTiles(qualityTiles(report.quality.overall, report.strategy));
showQuality(report.quality);
if (report.traffic) showTraffic(report.traffic);
else byId("traffic-section").remove();
showModels(report.models);
