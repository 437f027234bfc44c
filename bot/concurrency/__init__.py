"""Small tools for asyncio: unawaited tasks, locks by key, and keeping long work off the event loop."""
