"""The local stack: a Kafka broker, Milvus Lite and our own processes, kept in one data folder."""
