"""Backscroll beside LangChain's memory classes and the bare SDK: `python -m benchmarks.stack`."""
