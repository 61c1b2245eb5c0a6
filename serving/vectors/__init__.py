"""Article vectors: Milvus, its twin in memory, and the caches in front of them."""
