"""Editorial rules, one a file. `arrangement` applies those that act on a scored list."""
