"""Reads times as people and programs write them. One without a zone is in UTC, and nothing ambiguous is guessed."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from decimal import Decimal

from dateutil import parser

from bot.domain.errors import InputError
from bot.domain.text.months import MONTH

_EXAMPLE = "write it like 2023-05-08T13:56:00Z"
_NUMBER = re.compile(r"-?\d+(\.\d+)?(e[+-]?\d{1,2})?")
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]? ")
# dateutil guesses whatever a text leaves open, so it is given only dates and times of these shapes.
_CLOCK = re.compile(
    r"(?:[ t,]|at )+(?P<time>\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?) ?(?:(?P<half>[ap])\.?m\.?)?"
    r" ?(?:z|utc?|gmt)? ?(?:(?P<hours>[+-]\d{1,2})(?::?(?P<minutes>\d\d))?)?(?: utc| \([a-z ]+\))?$"
)
_EITHER_ORDER = re.compile(r"(\d{1,2})[/-](\d{1,2})[/-](\d{4})\b")
_DAY_FIRST = re.compile(r"\d{1,2}\. ?\d{1,2}\. ?\d{4}")
_DAY, _MONTH = r"\d{1,2}(st|nd|rd|th)?", f"{MONTH}[a-z]*"
_UNAMBIGUOUS = re.compile(
    r"\d{4} ?[-/.年년] ?\d{1,2} ?[-/.月월] ?\d{1,2}[.日일]?"
    rf"|{_DAY}[ -]{_MONTH}[.,]?[ -]\d{{4}}|{_MONTH}\.? {_DAY},? \d{{4}}"
)
# Smaller numbers are as likely to be a spreadsheet's days or a date without its dashes.
_UNIX_SECONDS = (6 * 10**8, 10**10)

DayFirst = Callable[[], bool | None]


class _English(parser.parserinfo):
    MONTHS = [(names[0], names[-1][:4], names[-1]) for names in parser.parserinfo.MONTHS]  # noqa: RUF012


_parse = parser.parser(_English()).parse


def parse_time(text: str, day_first: DayFirst = lambda: None) -> float:
    """Returns Unix seconds. `day_first` is asked only about a date such as 05/08/2023."""
    spelling = " ".join(unicodedata.normalize("NFKC", text[:100]).lower().split())
    try:
        if _NUMBER.fullmatch(spelling):
            return _from_number(spelling)
        try:
            moment = datetime.fromisoformat(spelling.upper())
        except ValueError:
            moment = _from_words(_WEEKDAY.sub("", spelling), day_first)
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except (ValueError, ArithmeticError):
        raise InputError(f"the time {text[:60]!r} is not a valid date with a known zone; {_EXAMPLE}") from None


def order_shown_by(texts: Iterable[str]) -> bool | None:
    """Tells from dates past the 12th whether a file puts the day first. Returns None if they do not tell."""
    orders = set()
    for text in texts:
        if (match := _EITHER_ORDER.search(text)) and max(int(match[1]), int(match[2])) > 12:
            orders.add(int(match[1]) > 12)
    return orders.pop() if len(orders) == 1 else None


def _from_number(digits: str) -> float:
    for unit in (1, 10**3, 10**6, 10**9):
        if _UNIX_SECONDS[0] <= (seconds := Decimal(digits) / unit) < _UNIX_SECONDS[1]:
            return float(seconds)
    if len(digits) not in (8, 12, 14):
        raise ValueError
    return datetime.fromisoformat(f"{digits[:8]}T{digits[8:] or '00'}Z").timestamp()


def _from_words(text: str, day_first: DayFirst) -> datetime:
    if not (clock := _CLOCK.search(text)):
        return _date(text, day_first)
    if clock["half"] and not 1 <= int(clock["time"].partition(":")[0]) <= 12:
        raise ValueError
    # The offset goes without its "GMT", since dateutil reads GMT+9 as nine hours behind.
    time = f"{clock['time']} {clock['half'] or ''} {clock['hours'] or '+0'}:{clock['minutes'] or '00'}"
    return _parse(time, default=_date(text[: clock.start()], day_first))


def _date(text: str, day_first: DayFirst) -> datetime:
    parts = re.findall(r"\d+|[a-z]{3,}", text)
    if _EITHER_ORDER.fullmatch(text):
        first, second = int(parts[0]), int(parts[1])
        order = first > 12 if first == second or max(first, second) > 12 else day_first()
        if order is None:
            raise InputError(f"the date {text} could have its day or its month first; {_EXAMPLE}")
        parts = [parts[2], parts[1], parts[0]] if order else [parts[2], parts[0], parts[1]]
    elif _DAY_FIRST.fullmatch(text):
        parts.reverse()
    elif not _UNAMBIGUOUS.fullmatch(text):
        raise ValueError
    return _parse("/".join(parts))
