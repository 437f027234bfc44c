"""A daily or weekly time on the clock of some time zone."""

import re
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

from bot.settings.parsers import Parser

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
TIME_OF_DAY = r"(?:at )?(?P<hour>\d\d?)(?:[:.](?P<minute>\d\d))? ?(?:(?P<half>[ap])\.?m\.?)?"
_FORM = re.compile(rf"(?:daily|weekly (?:on )?([a-z]{{3,}}?)s?),? {TIME_OF_DAY}")


@dataclass(frozen=True, slots=True)
class Schedule:
    at: time
    weekday: int | None = None  # 0 is Monday

    def __str__(self) -> str:
        return f"{'daily' if self.weekday is None else f'weekly {_WEEKDAYS[self.weekday]}'} {self.at:%H:%M}"

    def last(self, now: float, timezone: str) -> float:
        """A time that the clocks pass twice counts the first time, and one that they skip comes an hour later."""
        zone = ZoneInfo(timezone)
        days = (datetime.fromtimestamp(now, zone).date() - timedelta(back) for back in range(15))
        times = (
            datetime.combine(day, self.at, zone).timestamp() for day in days if self.weekday in (None, day.weekday())
        )
        return next(due for due in times if due <= now)

    def following(self, now: float, timezone: str) -> float:
        times = (self.last(now + days * 86_400, timezone) for days in (0.5, 1, 1.5, 4, 7, 7.5))
        return next(due for due in times if due > now)


def time_of_day(match: re.Match[str]) -> time:
    """Reads a match of `TIME_OF_DAY`. Raises ValueError for a time that is impossible or ambiguous."""
    hour, minute, half = int(match["hour"]), match["minute"], match["half"]
    if (half and not 1 <= hour <= 12) or not (half or minute):  # A bare "9" may be morning or evening.
        raise ValueError
    return time(hour % 12 + 12 * (half == "p") if half else hour, int(minute or 0))


def _schedule(text: str) -> Schedule:
    if not (match := _FORM.fullmatch(" ".join(text[:100].lower().split()))):
        raise ValueError
    weekday = [name.startswith(match[1]) for name in _WEEKDAYS].index(True) if match[1] else None
    return Schedule(time_of_day(match), weekday)


SCHEDULE = Parser(
    "a time such as daily 09:00 or weekly monday 09:00", _schedule, ("daily 09:00", "weekly monday 09:00")
)
