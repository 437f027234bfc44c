"""Chooses the few lines of a slow command's progress that Slack has room for."""

import time

from adapters.slack.answers import Delivery
from adapters.slow_commands import Progress

PAUSES = (20.0, 90.0)  # seconds before the second and the third line; a response URL's other two uses are the answer's


class PacedProgress(Progress):
    def __init__(self, delivery: Delivery) -> None:
        super().__init__(delivery.show_progress)
        self._pauses = iter(PAUSES if delivery.responder else ())  # only a response can be replaced
        self._due = 0.0

    async def show(self, line: str) -> None:
        if not self._sending and (now := time.monotonic()) >= self._due:
            self._due = now + next(self._pauses, float("inf"))
            await super().show(line)
