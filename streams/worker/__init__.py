"""The role that keeps histories and makes the lists."""
