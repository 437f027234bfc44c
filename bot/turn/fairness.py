"""The gate has moved to `bot.concurrency.fairness`."""

from bot.concurrency.fairness import FairGate

__all__ = ["FairGate"]
