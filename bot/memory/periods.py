"""Reads a period, or its start or its end, as members type it. Every word must be understood, or it is refused."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import MAXYEAR, datetime, timedelta
from zoneinfo import ZoneInfo

import regex

from bot.domain.audience import Filter
from bot.domain.errors import InputError
from bot.domain.text.months import MONTH
from bot.memory.search.dates import WEEKDAYS, Span, named_period
from bot.settings.parsers import DURATION
from bot.settings.schedules import TIME_OF_DAY, time_of_day

_LONGEST = 120  # characters
# "The last 3 days" and "past week" are durations, but "last week" is the one on the calendar.
_UNIT = re.compile(
    r"(?:(?:in |for |over |during )?(?:the last |last (?=\d|hour)|(?:the )?past ))?(?:(\d+) ?)?"
    r"(?:((?<=\d)[hdw]|minute|min|hour|hr|day|week|month|year)s?|(minute|min|hour|hr)s? ago)"
)
_DAYS = {"month": 30, "year": 365}
_NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_NUMBER = re.compile(rf"\b(?:an?|({'|'.join(_NUMBERS)}))(?= (?:min|hour|day|week|month|year))")
_SYNONYMS = {"noon": "12:00", "midnight": "00:00", "weds": "wednesday"} | {
    name[:length]: name for name in WEEKDAYS for length in (3, 4, 5)
}
# A hyphen joins two ends after a word, a day or a time, but not within an ISO date or before its offset.
_HYPHEN = r"(?<=[a-z]|[a-z] \d\d?|^\d\d?|(?:^| )\d\d?:\d\d)-"
_RANGE = regex.compile(
    r"(?:(?P<day>.+?) (?=from |between ))?(?:"
    r"between (?P<since>.+?) (?:and|to|-) (?P<until>.+)"
    r"|(?:up )?(?:until|till|through|to)[: ] ?(?P<until>.+)|before[: ] ?(?P<before>.+)"
    r"|(?:after[: ] ?(?P<after>.+?)|(?:since|from)[: ] ?(?P<since>.+?)|(?P<bare>.+?))"
    rf"(?:(?: (?:and |up )?(?:until|till|through|thru|to)[: ] ?| - | ?– ?|{_HYPHEN})(?P<until>.+)"
    r"| (?:and |but )?before[: ] ?(?P<before>.+))?)"
)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_AT_A_TIME = re.compile(rf"(?:(?P<day>.+?),? )??(?=.*[:.m]){TIME_OF_DAY}")
_TIME_FIRST = re.compile(rf"{TIME_OF_DAY} (?P<day>.+)")
_TIME, _MONTH = re.compile(TIME_OF_DAY), re.compile(rf"\b{MONTH}\b")
_WEEKDAY_FIRST = re.compile(rf"({'|'.join(WEEKDAYS)}),? (.+)")
_DAY_OF_MONTH = re.compile(r"(?:the )?\d\d?(?:st|nd|rd|th)?(?:,? \d{4})?")
_YEAR = re.compile(r"\b\d{4}\b")
# The hours overlap, because people draw these lines differently.
_HOURS = {"morning": (0, 13), "afternoon": (12, 19), "evening": (17, 24), "night": (18, 30)}
_PART_OF_DAY = re.compile(rf"(.+) ({'|'.join(_HOURS)})")
NAMES = ("during", "since", "after", "until", "before")


def bounds(typed: Mapping[str, str], now: float, timezone: str) -> Span:
    """Reads the texts under any of `NAMES`. A day counts whole, but not after "after" or "before"."""
    ends: dict[str, str] = {}
    for name in NAMES:
        if name in typed:
            ends |= _ends(name, typed[name])
    first, last = ("since" if "since" in ends else "after"), ("until" if "until" in ends else "before")
    spans = _both({name: ends.pop(name) for name in (first, last)}, now, timezone) if {first, last} <= {*ends} else {}
    spans |= {name: _span(name, text, now, timezone) for name, text in ends.items()}
    since, until = -math.inf, math.inf
    for name, (start, end) in spans.items():
        if name in ("during", "since", "after"):
            since = max(since, end if name == "after" else start)
        if name in ("until", "before") or (name == "during" and start < end):  # "7d" and "9am" go on until now.
            until = min(until, start if name == "before" else end)
    if until <= since:
        raise InputError("since must be before until")
    return since, until


def period(text: str, now: float, timezone: str) -> Filter:
    """Reads a duration, a day, a week or a month, or a range of these, which may be open at either end."""
    cause = ""
    try:
        since, until = bounds({"during": text}, now, timezone)
        if (since := max(since, 0)) < min(now, until):
            return Filter(since=since, until=until if until < now else math.inf)
    except _UnreadError as error:
        cause = f" (I do not understand {error.text!r})" if error.text != _tidied(text)[:60] else ""
    except InputError:
        cause = " (it ends before it starts)"
    raise InputError(
        f"{text[:60]!r} is no period in the past{cause}; "
        "write one as in 7d, yesterday, since Monday, between Tuesday and Thursday or 2026-05-08"
    )


def start(text: str, now: float, timezone: str) -> float:
    """Reads the start of a period that must go on until now."""
    since, until = bounds({"since": text}, now, timezone)
    if until < now or since >= now:
        raise InputError(f"since must start in the past and have no end, as in 30d or after Monday; got {text[:60]!r}")
    return max(since, 0)


class _UnreadError(InputError):
    def __init__(self, name: str, text: str) -> None:
        self.text = text[:60]
        super().__init__(f"{name} must be a date or a duration, such as 2026-05-08, Monday or 7d; got {self.text!r}")


def _tidied(text: str) -> str:
    words = " ".join(text.casefold().split()).rstrip(",.?!")
    words = re.sub(r"[a-z]+", lambda word: _SYNONYMS.get(word[0], word[0]), words)
    return _NUMBER.sub(lambda match: str(_NUMBERS.index(match[1] or "one") + 1), words)


def _ends(name: str, text: str) -> dict[str, str]:
    """Returns the text of each end, under the word that it follows. A text with no such word stays under `name`."""
    if len(text) > _LONGEST or not (parts := _RANGE.fullmatch(_tidied(text))):
        raise _UnreadError(name, text)
    ends = {end: parts[end] for end in NAMES[1:] if parts[end]}
    if parts["bare"]:
        ends["since" if ends and name != "after" else name] = parts["bare"]
    if parts["day"]:  # The text is like "yesterday from 9:00 to 12:00".
        ends["since"] = f"{parts['day']} {ends.get('since')}"
    return ends


def _both(ends: Mapping[str, str], now: float, timezone: str) -> dict[str, Span]:
    """Each end of a range takes from the other the day, the month or the year that it leaves out."""
    (first, opening), (last, closing) = ends.items()
    zone = ZoneInfo(timezone)
    if _TIME.fullmatch(opening) and not _TIME.fullmatch(closing) and (match := _TIME_FIRST.fullmatch(closing)):
        opening, closing = f"{opening} {match['day']}", closing.removesuffix(f" {match['day']}")
    if (month := _MONTH.search(opening)) and _DAY_OF_MONTH.fullmatch(closing):
        closing = f"{month[0]} {closing}"
    begin, end = _span(first, opening, now, timezone), _span(last, closing, now, timezone)
    if _YEAR.search(closing) and _lacks_year(opening):
        begin = _span(first, opening, end[1] - 1, timezone)
    if _TIME.fullmatch(closing) and 0 <= begin[0] <= now:
        # It is the first such time after the start: the last one that has come by a day later.
        end = _span(last, closing, (datetime.fromtimestamp(begin[0], zone) + timedelta(days=1)).timestamp(), timezone)
    elif _YEAR.search(opening) and _lacks_year(closing) and 0 <= begin[0] <= now:
        end = _span(last, closing, begin[0] + 364 * 86_400, timezone)
    elif end[1] <= begin[0] and (closing.startswith(WEEKDAYS) or _MONTH.search(closing)):
        # A day is the last of its name, but "Friday to Monday" on a Monday ends today, and "to Jan 5" may lie ahead.
        end = _span(last, closing, now + (31 if _MONTH.search(closing) else 7) * 86_400, timezone)
    return {first: begin, last: end}


def _lacks_year(text: str) -> bool:
    return bool(_MONTH.search(text)) and not _YEAR.search(text)


def _span(name: str, text: str, now: float, timezone: str) -> Span:
    """A time or a duration is a span of no length."""
    zone = ZoneInfo(timezone)
    if text == "now":
        return now, now
    with suppress(InputError):
        seconds = DURATION.parse(name, _duration(match) if (match := _UNIT.fullmatch(text)) else text)
        assert isinstance(seconds, int)
        return now - seconds, now - seconds
    with suppress(ValueError, OverflowError):
        if _ISO_DATE.match(text):
            time = datetime.fromisoformat(text.upper())
            time = time if time.tzinfo else time.replace(tzinfo=zone)
            whole_day = bool(_ISO_DATE.fullmatch(text)) and time.year < MAXYEAR
            return time.timestamp(), (time + timedelta(days=whole_day)).timestamp()
    with suppress(ValueError, OverflowError, OSError):
        if match := _AT_A_TIME.fullmatch(text) or _TIME_FIRST.fullmatch(text):
            clock, day = time_of_day(match), match["day"]
            date = datetime.fromtimestamp(_span(name, day, now, timezone)[0] if day else now, zone)
            time = datetime.combine(date, clock, zone)
            return ((time - timedelta(days=not day and time.timestamp() > now)).timestamp(),) * 2
    if match := _PART_OF_DAY.fullmatch(text):
        since, until = _span(name, {"this": "today", "last": "yesterday"}.get(match[1], match[1]), now, timezone)
        if 0 < until - since < 2 * 86_400:
            midnight = datetime.fromtimestamp(since, zone)
            since, until = ((midnight + timedelta(hours=hour)).timestamp() for hour in _HOURS[match[2]])
            return since, until
    if span := named_period(text, now, timezone):
        return span
    # In "Tuesday, Dec 29" the two must agree.
    if (match := _WEEKDAY_FIRST.fullmatch(text)) and (span := named_period(match[2], now, timezone)):
        day = datetime.fromtimestamp(span[0], zone)
        if WEEKDAYS[day.weekday()] == match[1] and (day + timedelta(days=1)).timestamp() == span[1]:
            return span
    raise _UnreadError(name, text)


def _duration(match: re.Match[str]) -> str:
    number, unit = int(match[1] or 1), match[2] or match[3]
    return f"{_DAYS[unit] * number}d" if unit in _DAYS else f"{number}{unit[0]}"
