"""The days that a question names: "yesterday", "last Tuesday", "in May", "25 May 2022", "2022-05-25", "5월 25일"."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from bot.domain.text.months import MONTH, MONTHS

Days = tuple[date, date]  # These are the first day, and the day after the last.
Span = tuple[float, float]

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAY, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<year>(?:19|20)\d\d)"
_NUMBERS = {"a": 1, "one": 1, "two": 2, "couple of": 2, "three": 3, "few": 3, "four": 4, "five": 5, "six": 6, "ten": 10}
_DAYS_BACK = {
    2: r"\bday before yesterday\b|그저께|그제|一昨日|おととい|前天|\banteontem\b",
    1: r"\byesterday\b|\blast night\b|어제|昨日|きのう|昨天|\bontem\b",
    0: r"\btoday\b|\btonight\b|\bthis (?:morning|afternoon|evening)\b|오늘(?!날)|今日|今天|\bhoje\b(?! em dia)",
}
_LAST = {"week": r"지난 ?주|先週|上周", "month": r"지난 ?달|先月|上个月", "year": r"작년|去年"}
# "May" and "march" are verbs too. They are months where one of these comes before the date, or one of those after it.
_VERB = re.compile(r"(?:(?:this|\d\d?) )?(?:may|mar|march)(?: (?:the )?\d\d?)?|\D+[ -]may")
_BEFORE_A_DATE = re.compile(r"\b(?:on|the|our|of|from|since|until|by|before|after|between) $")
_AFTER_A_DATE = re.compile(
    r"\s*$|[^\w\s]| (?:i|we|you|he|she|they|the|an?|at|on|about|and|but|to|for|with|wh\w+|that|last|this|did|was|is)\b"
)
_AFTER_A_VERB = re.compile(r",? (?:or may not|however,)| (?:be|have|not|also|need|still|well|never)\b")
_YEARS_BACK = 10  # A date without a year may be in any of these years.
_MOST = 40  # At most so many spans are read from one question.


def _month(year: int, month: int) -> Days:
    years, month = divmod(month - 1, 12)
    return date(year + years, month + 1, 1), date(year + years + (month + 1) // 12, (month + 1) % 12 + 1, 1)


def _back(today: date, count: int, unit: str) -> list[Days]:
    """Returns the calendar day, week, weekend, month or year that is `count` before today's."""
    if unit == "year":
        return [(date(today.year - count, 1, 1), date(today.year - count + 1, 1, 1))]
    if unit == "month":
        return [_month(today.year, today.month - count)]
    if unit == "day":
        return [(today - timedelta(count), today - timedelta(count - 1))]
    monday = today - timedelta(today.weekday() + 7 * count)
    return [(monday + timedelta(5 if unit == "weekend" else 0), monday + timedelta(7))]


def _calendar(match: re.Match[str], today: date) -> list[Days]:
    parts = match.groupdict()
    years = [int(parts["year"])] if parts.get("year") else range(today.year, today.year - _YEARS_BACK, -1)
    found = []
    for year in years:
        with suppress(ValueError):  # The date may be 30 February.
            if not (name := parts.get("month")):
                found.append((date(year, 1, 1), date(year + 1, 1, 1)))
                continue
            first = date(year, int(name) if name.isdigit() else MONTHS.index(name[:3]) + 1, int(parts.get("day") or 1))
            found.append((first, first + timedelta(1)) if parts.get("day") else _month(year, first.month))
    past = [days for days in found if days[0] <= today]
    return past[:1] if match[0].startswith(("last", "this")) else past


def _weekday(match: re.Match[str], today: date) -> list[Days]:
    return _back(today, (today.weekday() - WEEKDAYS.index(match[1]) - 1) % 7 + 1, "day")


def _ago(match: re.Match[str], today: date) -> list[Days]:
    count = _NUMBERS.get(match[1]) or int(match[1])
    first, last = (count + 2, count - 1) if match[1] in ("few", "couple of") else (count, count)
    return [(_back(today, first, match[2])[0][0], _back(today, last, match[2])[0][1])]


def _past(match: re.Match[str], today: date) -> list[Days]:
    count = _NUMBERS.get(match[1]) or int(match[1] or 1)
    return [(today - timedelta(count * {"day": 1, "week": 7, "month": 31}[match[2]]), today + timedelta(1))]


_Read = Callable[[re.Match[str], date], list[Days]]


def _always(count: int, unit: str) -> _Read:
    return lambda _, today: _back(today, count, unit)


_COUNT = rf"(\d{{1,3}}|{'|'.join(_NUMBERS)})"
# A rule is a pattern, its reader, and whether its words are also keywords, as "Friday" is and "yesterday" is not.
_RULES: list[tuple[str, _Read, bool]] = [
    (rf"\b{_YEAR}[-/.](?P<month>\d\d?)[-/.]{_DAY}\b", _calendar, True),
    (rf"(?:{_YEAR}[년年] ?)?(?<!\d)(?P<month>\d\d?)[월月] ?(?:{_DAY}[일日号])?", _calendar, True),
    (rf"(?<!\d\.)\b{_DAY} (?:of )?(?P<month>{MONTH})\b(?:,? ?{_YEAR}\b)?", _calendar, True),
    (rf"\b(?P<month>{MONTH})\.? (?:the )?{_DAY}\b(?:,? ?{_YEAR}\b)?", _calendar, True),
    (rf"\b(?P<month>{MONTH}),? (?:of )?{_YEAR}\b", _calendar, True),
    (rf"\b(?:in|of|during|last|this|early|late|mid|since|from|around)[ -](?P<month>{MONTH})\b", _calendar, True),
    (rf"\b(?:in|of|during|summer|winter|spring|fall|autumn) {_YEAR}\b", _calendar, True),
    *[(pattern, _always(count, "day"), False) for count, pattern in _DAYS_BACK.items()],
    *[(pattern, _always(1, unit), False) for unit, pattern in _LAST.items()],
    (rf"\b{_COUNT} (day|week|month|year)s? ago\b", _ago, False),
    (rf"\b(?:past|in the last) (?:{_COUNT} )?(day|week|month)s?\b(?! of)", _past, False),
    (r"\b(last|this) (weekend|week|month|year)\b(?! of)", lambda m, today: _back(today, m[1] == "last", m[2]), False),
    (rf"\blast ({'|'.join(WEEKDAYS)})\b", _weekday, False),
    (rf"(?<!next )(?<!every )\b({'|'.join(WEEKDAYS)})\b", _weekday, True),
]
_COMPILED = [(re.compile(pattern), read, findable) for pattern, read, findable in _RULES]


def periods(text: str, now: float, timezone: str) -> tuple[list[Span], str, str]:
    """Returns the spans of time named, the text without the likes of "yesterday", and the text without any date."""
    zone = ZoneInfo(timezone)
    today = datetime.fromtimestamp(now, zone).date()
    unread = words = text.lower()
    found: list[Days] = []
    for pattern, read, findable in _COMPILED:
        for match in pattern.finditer(unread):
            if _is_verb(match, text):
                continue
            found += read(match, today)
            unread = _blanked(unread, match)
            words = words if findable else _blanked(words, match)
    return [_span(days, zone) for days in found[:_MOST]], words, unread


def named_period(text: str, now: float, timezone: str) -> Span | None:
    """Returns the latest span of time that a whole text, in lower case, names."""
    zone = ZoneInfo(timezone)
    text = re.sub(rf"^(?:on )?(?:the |this (?={'|'.join(WEEKDAYS)}))?(?:a (?=few|couple))?", "", text)
    for pattern, read, _ in _COMPILED:
        match = pattern.fullmatch(text) or pattern.fullmatch(f"in {text}")  # "May" alone is no date in a question.
        if match and (found := read(match, datetime.fromtimestamp(now, zone).date())):
            return _span(found[0], zone)
    return None


def _span(days: Days, zone: ZoneInfo) -> Span:
    return datetime.combine(days[0], time(), zone).timestamp(), datetime.combine(days[1], time(), zone).timestamp()


def _is_verb(match: re.Match[str], text: str) -> bool:
    """ "May" is a verb in "python 3 may break it" and "may 3 people join?". A capital mid-sentence marks a month."""
    if not _VERB.fullmatch(match[0]):
        return False
    if text[: match.end()].endswith("may") and _AFTER_A_VERB.match(match.string, match.end()):
        return True
    if _AFTER_A_DATE.match(match.string, match.end()):
        return False
    start, month = match.start(), match.start("month")
    if re.fullmatch(r"[\w,] M[a-z]", text[max(month - 2, 0) : month + 2]):
        return False
    return not (match.groupdict().get("day") and _BEFORE_A_DATE.search(match.string, max(start - 10, 0), start))


def _blanked(text: str, match: re.Match[str]) -> str:
    return text[: match.start()] + " " * len(match[0]) + text[match.end() :]
