"""A list for each of many readers, in a file for the mailing system."""
