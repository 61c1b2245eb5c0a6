"""Times the product beside its yardsticks: `python -m benchmarks --help`."""
