"""Benchmarks of tfrcodec beside its peers. Run `python -m benchmarks --help`."""
