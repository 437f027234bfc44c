"""Reads the start or the end of a period as members type it."""

from contextlib import suppress
from datetime import datetime
from zoneinfo import ZoneInfo

from bot.domain.errors import InputError
from bot.memory.search.dates import periods
from bot.settings.parsers import DURATION


def moment(name: str, text: str, now: float, timezone: str, *, end: bool = False) -> float:
    """The `end` of a day or a month is after it, so that "until Friday" takes Friday in."""
    with suppress(InputError):
        seconds = DURATION.parse(name, text)
        assert isinstance(seconds, int)
        return now - seconds
    with suppress(ValueError, OverflowError):
        if len(text) > len("2026-05-08"):
            time = datetime.fromisoformat(text)
            return (time if time.tzinfo else time.replace(tzinfo=ZoneInfo(timezone))).timestamp()
    for phrase in (text[:60], f"in {text[:60]}"):  # "May" alone is no date
        if spans := periods(phrase, now, timezone)[0]:
            return spans[0][end]
    raise InputError(f"{name} must be a date or a duration, such as 2026-05-08, Monday or 7d; got {text[:60]!r}")
