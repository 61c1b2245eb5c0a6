"""The dashboard with the editors' desk, and the figures behind it as JSON and for Prometheus."""
