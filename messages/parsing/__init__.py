"""From what a site sends to valid events."""
