"""Benchmarks: `python -m benchmarks --help`, from the checkout."""
