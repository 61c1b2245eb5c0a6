"""Model versions, the clients that score with them, and the vector index."""
