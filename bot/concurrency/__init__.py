"""Holds small tools for asyncio: background tasks, locks, retries, threads and child processes."""
