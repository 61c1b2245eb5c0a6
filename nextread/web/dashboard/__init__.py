"""The dashboard, the figures behind it as JSON and for Prometheus, and the same charts as a report."""

from nextread.web.dashboard.handlers import routes

__all__ = ["routes"]
