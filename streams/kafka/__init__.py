"""Clients, topics, the journal and leases."""
