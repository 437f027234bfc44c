"""Holds small tools for asyncio: background tasks, locks, retries and threads."""
