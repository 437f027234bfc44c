"""Divides a period into the bars of its chart, by the clock and the calendar of a time zone."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from bot.domain.report import Bar, Counts
from bot.report.questions import Question

_MOST = 31
_DAY = 86_400
_Floor = Callable[[datetime], datetime]


def _midnight(time: datetime) -> datetime:
    return time.replace(hour=0, minute=0, second=0, microsecond=0, fold=0)


# Each unit has its greatest length in seconds, the way to its start, and its label.
_UNITS: dict[str, tuple[int, _Floor, str]] = {
    "hour": (3600, lambda time: time.replace(minute=0, second=0, microsecond=0), "{0:%H:%M}"),
    "day": (_DAY + 3600, _midnight, "{0:%b} {0.day}"),
    "week": (7 * _DAY + 3600, lambda time: _midnight(time) - timedelta(time.weekday()), "{0:%b} {0.day}"),
    "month": (31 * _DAY + 3600, lambda time: _midnight(time).replace(day=1), "{0:%b %Y}"),
    "year": (366 * _DAY + 3600, lambda time: _midnight(time).replace(month=1, day=1), "{0:%Y}"),
}


def counts(questions: Sequence[Question]) -> Counts:
    by = [one.answered_by for one in questions]
    return Counts(by.count("person"), by.count("bot"), by.count(None))


def bars(questions: Sequence[Question], start: float, end: float, timezone: str) -> tuple[tuple[Bar, ...], str]:
    """Returns the bars of the smallest unit that needs few enough, and that unit. `questions` is oldest first."""
    zone = ZoneInfo(timezone)
    for unit, (seconds, floor, label) in _UNITS.items():  # noqa: B007
        starts, time = list[datetime](), start
        while (first := floor(datetime.fromtimestamp(time, zone))).timestamp() < end:
            starts.append(first)
            time = first.timestamp() + seconds
            if len(starts) > _MOST and unit != "year":
                break
        else:
            break
    times, groups = [first.timestamp() for first in starts], [list[Question]() for _ in starts]
    for one in questions:
        groups[max(bisect_right(times, one.time) - 1, 0)].append(one)
    found = zip(times, starts, groups, strict=True)
    return tuple(Bar(time, label.format(first), counts(group)) for time, first, group in found), unit
