"""The script for a publisher's pages, and the endpoints that it calls without a key."""
