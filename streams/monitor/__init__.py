"""The role that measures the lists online."""
