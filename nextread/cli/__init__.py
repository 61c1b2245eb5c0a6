"""One file for each command. Heavy imports are inside the functions, so that `--help` and `status` are quick."""
