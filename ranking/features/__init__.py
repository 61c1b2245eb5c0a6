"""What the ranker is told. A new group of features is one file here, and one line in `ranking/registry.py`."""
