"""Message types, their validation and JSON, and topic names."""
