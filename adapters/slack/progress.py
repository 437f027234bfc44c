"""Tells the caller of a slow command that it is under way.

Slack lets nobody replace or delete an ephemeral answer to a command, so there is one line, which stays true.
"""

import time

from adapters.slack.answers import Delivery
from adapters.slow_commands import Progress

QUIET_SECONDS = 10.0  # A command that is done by then shows only its answer.
RECEIPT = "Got it. One of this size takes a while, so its answer is a separate message below."


class Receipt(Progress):
    def __init__(self, delivery: Delivery) -> None:
        super().__init__(delivery.show_progress)
        self._due = time.monotonic() + QUIET_SECONDS

    async def show(self, line: str) -> None:
        if time.monotonic() >= self._due:
            self._due = float("inf")
            await super().show(RECEIPT)
