"""Model versions, the two scorers, and the switch from one version to the next."""
