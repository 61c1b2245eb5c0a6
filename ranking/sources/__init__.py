"""Where candidates come from. A new source is one file here, and one line in `ranking/registry.py`."""
