"""Reads a period, or its start or its end, as members type it."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import MAXYEAR, datetime, timedelta
from zoneinfo import ZoneInfo

from bot.domain.audience import Filter
from bot.domain.errors import InputError
from bot.memory.search.dates import WEEKDAYS, periods
from bot.settings.parsers import DURATION
from bot.settings.schedules import TIME_OF_DAY, time_of_day

# "The last 3 days" and "past week" are durations, but "last week" is the one on the calendar.
_UNIT = re.compile(
    r"^(?:(?:in |for )?(?:the )?(?:last (?=\d)|past )|the last )?(?:(\d+) ?)?(minute|min|hour|day|week|month)s?$"
)
_NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_NUMBER = re.compile(rf"\b(?:an?|({'|'.join(_NUMBERS)}))(?= (?:min|hour|day|week|month))")
_RANGE = re.compile(
    r"(?!until|till)(?P<since>(?:since|from)[: ] ?)?(?P<start>.*?)"
    r"(?:(?: (?:until|till|to)[: ] ?| [-–] |(?<=day)[-–])(?P<stop>.+))?"
)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_AT_A_TIME = re.compile(rf"(?:(?P<day>.+?),? )?{TIME_OF_DAY}")


def moment(name: str, text: str, now: float, timezone: str, *, end: bool = False) -> float:
    """The `end` of a day or a month is after it, so that "until Friday" takes Friday in."""
    with suppress(InputError):
        seconds = DURATION.parse(name, text)
        assert isinstance(seconds, int)
        return now - seconds
    with suppress(ValueError, OverflowError):
        if _ISO_DATE.match(text):
            time = datetime.fromisoformat(text.upper())
            time += timedelta(days=bool(end and _ISO_DATE.fullmatch(text) and time.year < MAXYEAR))
            return (time if time.tzinfo else time.replace(tzinfo=ZoneInfo(timezone))).timestamp()
    with suppress(ValueError):
        if match := _AT_A_TIME.fullmatch(text[:60].lower()):
            clock, zone = time_of_day(match), ZoneInfo(timezone)
            day = datetime.fromtimestamp(moment(name, match["day"], now, timezone) if match["day"] else now, zone)
            time = datetime.combine(day, clock, zone)
            return (time - timedelta(days=not match["day"] and time.timestamp() > now)).timestamp()
    for phrase in (text[:60], f"in {text[:60]}"):  # "May" alone is no date
        # An ISO date that has come this far does not exist, though its year does.
        if not _ISO_DATE.match(text) and (spans := periods(phrase, now, timezone)[0]):
            return spans[0][end]
    raise InputError(f"{name} must be a date or a duration, such as 2026-05-08, Monday or 7d; got {text[:60]!r}")


def bounds(typed: Mapping[str, str], now: float, timezone: str) -> tuple[float, float]:
    """From the texts of `since` and `until`, either of which may be missing."""
    since = moment("since", typed["since"], now, timezone) if "since" in typed else -math.inf
    until = moment("until", typed["until"], now, timezone, end=True) if "until" in typed else math.inf
    # A weekday is the last one before today, but "Friday to Monday" on a Monday ends today.
    if until <= since and typed["until"].casefold().startswith(WEEKDAYS):
        until = (datetime.fromtimestamp(until, ZoneInfo(timezone)) + timedelta(weeks=1)).timestamp()
    if until <= since:
        raise InputError("since must be before until")
    return since, until


def period(text: str, now: float, timezone: str) -> Filter:
    """A duration, a day, a week or a month; or one of these after "since", "until" or both."""
    words = _NUMBER.sub(lambda match: str(_NUMBERS.index(match[1] or "one") + 1), " ".join(text.casefold().split()))
    if parts := _RANGE.fullmatch(_UNIT.sub(_duration, words)):
        with suppress(InputError):
            start, stop = parts["start"], parts["stop"]
            since, until = bounds({"since": start} | ({"until": stop} if stop else {}), now, timezone)
            if not (stop or parts["since"]):
                until = moment("", start, now, timezone, end=True)
            if (since := max(since, 0)) < now and (since < until or not stop):
                return Filter(since=since, until=until if since < until < now else math.inf)
    raise InputError(
        f"{text[:60]!r} is no period in the past; write one as in 7d, yesterday, since Monday or 2026-05-08"
    )


def _duration(match: re.Match[str]) -> str:
    number = int(match[1] or 1)
    return f"{30 * number}d" if match[2] == "month" else f"{number}{match[2][0]}"
