"""MARS, the sequence model and the ranker: how they are fitted, saved and exported."""
