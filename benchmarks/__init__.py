"""Times the public functions beside each installed peer. Run `python -m benchmarks --help`."""
