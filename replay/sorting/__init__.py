"""Puts a log of any size in time order."""
