"""What `nextread demo` adds to the service: a news site, and generated readers."""
