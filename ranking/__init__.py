"""Histories, live signals, candidates and metrics: plain arrays, no services and no wall clock."""
