"""What events change: the catalogue, histories, the clock and counts."""
