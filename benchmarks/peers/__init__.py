"""Backscroll beside search libraries: `python -m benchmarks.peers`."""
