"""What users touch: the command line, settings and the local stack."""
