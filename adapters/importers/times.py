"""Times as people and programs write them. One without a zone is in UTC; nothing ambiguous is guessed."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from decimal import Decimal

from bot.domain.errors import InputError

_EXAMPLE = "write it like 2023-05-08T13:56:00Z"
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:cut]: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for cut in (3, 4, 9)}
_NUMBER = re.compile(r"-?\d+(\.\d+)?(e[+-]?\d{1,2})?")
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]? ")
_CLOCK = re.compile(
    r"(?:[ t,]|at )+(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))? ?(?:(?P<half>[ap])\.?m\.?)?"
    r" ?(?:z|utc?|gmt)? ?(?:(?P<sign>[+-])(?P<hours>\d{1,2})(?::?(?P<minutes>\d\d))?)?(?: utc| \([a-z ]+\))?$"
)
_EITHER_ORDER = re.compile(r"(\d{1,2})[/-](\d{1,2})[/-](\d{4})\b")
_DATES = [
    re.compile(pattern)
    for pattern in (
        r"(?P<year>\d{4}) ?[-/.年년] ?(?P<month>\d{1,2}) ?[-/.月월] ?(?P<day>\d{1,2})[.日일]?",
        r"(?P<day>\d{1,2})\. ?(?P<month>\d{1,2})\. ?(?P<year>\d{4})",
        r"(?P<day>\d{1,2})(?:st|nd|rd|th)?[ -](?P<month>[a-z]+)[.,]?[ -](?P<year>\d{4})",
        r"(?P<month>[a-z]+)\.? (?P<day>\d{1,2})(?:st|nd|rd|th)?,? (?P<year>\d{4})",
    )
]
# Smaller numbers are as likely to be a spreadsheet's days or a date without its dashes.
_UNIX_SECONDS = (6 * 10**8, 10**10)

DayFirst = Callable[[], bool | None]


def parse_time(text: str, day_first: DayFirst = lambda: None) -> float:
    """Unix seconds. `day_first` is asked only about a date such as 05/08/2023."""
    spelling = " ".join(unicodedata.normalize("NFKC", text[:100]).lower().split())
    try:
        if _NUMBER.fullmatch(spelling):
            return _from_number(spelling)
        try:
            moment = datetime.fromisoformat(spelling.upper())
        except ValueError:
            moment = _from_words(_WEEKDAY.sub("", spelling), day_first)
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except (ValueError, KeyError, ArithmeticError):
        raise InputError(f"the time {text[:60]!r} is not a valid date with a known zone; {_EXAMPLE}") from None


def order_shown_by(texts: Iterable[str]) -> bool | None:
    """Whether a file puts the day first, as its dates past the 12th show. None if they do not, or disagree."""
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
        return datetime.fromisoformat(_date(text, day_first))
    hour = int(clock["hour"])
    if clock["half"]:
        if not 1 <= hour <= 12:
            raise ValueError
        hour = hour % 12 + (12 if clock["half"] == "p" else 0)
    zone = f"{clock['sign'] or '+'}{int(clock['hours'] or 0):02}:{clock['minutes'] or '00'}"
    date = _date(text[: clock.start()], day_first)
    return datetime.fromisoformat(f"{date}T{hour:02}:{clock['minute']}:{clock['second'] or '00'}{zone}")


def _date(text: str, day_first: DayFirst) -> str:
    if match := _EITHER_ORDER.fullmatch(text):
        first, second = int(match[1]), int(match[2])
        order = first > 12 if first == second or max(first, second) > 12 else day_first()
        if order is None:
            raise InputError(f"the date {text} could have its day or its month first; {_EXAMPLE}")
        day, month = (first, second) if order else (second, first)
        return f"{match[3]}-{month:02}-{day:02}"
    for pattern in _DATES:
        if match := pattern.fullmatch(text):
            month = int(match["month"]) if match["month"].isdigit() else _MONTHS[match["month"]]
            return f"{match['year']}-{month:02}-{int(match['day']):02}"
    raise ValueError
