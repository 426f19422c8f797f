"""Benchmarks and tournaments: which trials to play, and the statistics of their results."""
