"""A part of a platform's past that is still to be read."""

from dataclasses import dataclass, replace
from typing import Literal

from bot.domain.places import Place

# A gap is read in passes: for its `commands`, then for its messages as `gap`, then for a `forget` of one of those.
# A `search` is the first pass where it is slow and seldom finds anything: in quiet DMs, and for older threads.
# A `notice` reads nothing: it marks where to say that `learn` has finished.
Purpose = Literal["commands", "search", "gap", "forget", "learn", "notice"]


@dataclass(frozen=True, slots=True)
class Backfill:
    server: str
    place: Place  # An empty session stands for all of the server's channels, which are yet to be listed.
    purpose: Purpose
    started: float
    since: float
    everything: bool = True  # If False, only what is addressed to the bot is kept.
    archived: bool = True  # If True, archived and older threads are searched for too, and a thread's root is read.
    must_join: bool = False
    head_start: float = 0  # It is read so many seconds further back than other places.
    priority: float = 0  # This is the time that it has come to, plus its head start. The highest is read first.
    page: str = ""  # the platform's cursor
    seen: int = 0  # messages so far
    failures: int = 0  # in a row
    due: float = 0  # After a failure, the next try is due at this time.
    problem: str = ""  # It says why the reading was given up.

    def of(self, place: Place, newest: float) -> "Backfill":
        """Returns the same range in one of its places."""
        priority = newest + self.head_start
        return replace(self, place=place, priority=priority, must_join=False, page="", seen=0, failures=0)
