"""The one page, in two forms: live, with links to its files, and as a report that holds them all."""

import base64
import hashlib
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from string import Template

import msgspec

from nextread.web.dashboard.stats import ModelVersion
from ranking.evaluation.timeline import Quality
from streams.monitor.traffic import TrafficFigures

_STATIC = Path(__file__).with_name("static")
_PLOTLY = "plotly.min.js"
_SHARED_SCRIPTS = (_PLOTLY, "dom.js", "charts.js", "panels.js")
_LIVE_SCRIPTS = (*_SHARED_SCRIPTS, "experiments.js", "explorer.js", "live.js")
_STYLE = "dashboard.css"
ASSETS = (*_LIVE_SCRIPTS, _STYLE)
# Plotly writes style elements and attributes of its own, so styles are the one thing that cannot be pinned.
_COMMON_POLICY = (
    "default-src 'none'; style-src 'self' 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'"
)
LIVE_POLICY = f"{_COMMON_POLICY}; script-src 'self'; connect-src 'self'; frame-ancestors 'none'"


class Report(msgspec.Struct):
    title: str
    strategy: str  # the curve of `quality` that the headline figures are of
    quality: Quality
    models: list[ModelVersion]
    traffic: TrafficFigures | None = None


def asset_path(name: str) -> Path:
    return Path(str(files("plotly") / "package_data" / name)) if name == _PLOTLY else _STATIC / name


def live_page() -> str:
    head = [f'<link rel="stylesheet" href="dashboard/{_STYLE}">']
    head += [f'<script defer src="dashboard/{name}"></script>' for name in _LIVE_SCRIPTS]
    return _page({"head": "\n".join(head), "tail": ""})


def report_page(report: Report) -> bytes:
    scripts = [_text(name) for name in (*_SHARED_SCRIPTS, "report.js")]
    digests = (base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts)
    policy = f"{_COMMON_POLICY}; script-src " + " ".join(f"'sha256-{digest}'" for digest in digests)
    data = msgspec.json.encode(report).decode().replace("<", "\\u003c")
    head = f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n<style>{_text(_STYLE)}</style>'
    tail = [f'<script id="report" type="application/json">{data}</script>']
    tail += [f"<script>{script}</script>" for script in scripts]
    return _page({"head": head, "tail": "\n".join(tail)}).encode()


def _page(parts: Mapping[str, str]) -> str:
    return Template(_text("page.html")).substitute(parts)


def _text(name: str) -> str:
    return asset_path(name).read_text(encoding="utf-8")
