"""How roles report on the status topic, and what follows from their reports."""
