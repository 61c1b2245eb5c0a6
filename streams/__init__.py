"""The roles that run on Kafka, and their delivery guarantees."""
