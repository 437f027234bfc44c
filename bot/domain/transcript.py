"""How messages are written out for a model. Text stays as typed, and cannot pose as another speaker or as staff."""

import re
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from functools import lru_cache
from operator import attrgetter
from zoneinfo import ZoneInfo

from bot.domain.messages import STAFF_MARK, Count, Message
from bot.domain.staff_mark import without_imitations

BOT_SPEAKER = "Assistant"
_LINE_BREAK = re.compile("[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")
_NOT_IN_NAMES = re.compile(r'[\s:：#"\[\]［］【】<>\x00-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2060-\u2069\ufeff]+')
IN_ORDER = attrgetter("position", "id")  # This key sorts messages as the log does.
# It is the same for both copies of a thread's root, which its channel and its thread may each hold.
identity: Callable[[Message], tuple[str, float, str]] = attrgetter("external_id", "time", "author_id")
_QUARTER = 900  # Time zones differ by whole quarters of an hour, so one of those lies within one day.
MESSAGE_OVERHEAD = 4  # A chat message's role and markers take so many tokens.


def speaker_name(name: str) -> str:
    """Cleans a display name, so that it can pass for neither a heading, two speakers nor a namesake's number."""
    return _NOT_IN_NAMES.sub(" ", name).strip()[:80] or "Member"


def fenced(text: str, *, always: bool = False) -> str:
    """Text of several lines goes between runs of quotes that are longer than any in it."""
    if not (always or text.startswith('"""') or "\n" in text or (not text.isprintable() and _LINE_BREAK.search(text))):
        return text
    fence = '"' * (max(map(len, re.findall('"{3,}', text))) + 1 if '"""' in text else 3)
    return f"{fence}\n{text}\n{fence}"


def line(speaker: str, text: str) -> str:
    """No stored name holds a square bracket, so a mark that opens `speaker` is the reader's own."""
    mark = STAFF_MARK * speaker.startswith(STAFF_MARK)
    return f"{mark}{without_imitations(speaker.removeprefix(mark))}: {fenced(without_imitations(text))}"


def day(time: float, timezone: str) -> str:
    return _day(time // _QUARTER, timezone)


def same_day(time: float, other: float, timezone: str) -> bool:
    return time // _QUARTER == other // _QUARTER or day(time, timezone) == day(other, timezone)


@lru_cache(maxsize=4096)
def _day(quarter: float, timezone: str) -> str:
    return datetime.fromtimestamp(quarter * _QUARTER, ZoneInfo(timezone)).date().isoformat()


def minute(time: float, timezone: str) -> str:
    return datetime.fromtimestamp(time, ZoneInfo(timezone)).isoformat(" ", "minutes")[:16]


def dated(messages: Iterable[Message], timezone: str) -> str:
    """Writes one line a message in time order, under one date line a day."""
    lines, last = [], ""
    for message in sorted(messages, key=IN_ORDER):
        if (today := day(message.position, timezone)) != last:
            lines.append(last := today)
        lines.append(line(message.speaker, message.text))
    return "\n".join(lines)


def clipped(text: str, tokens: int, count: Count) -> str:
    """Returns the text if it fits, or else as much of its start and end as does."""
    keep = min(len(text), max(tokens, 0) * 12)
    misses = 0
    while keep > 0:
        tail = keep // 3
        shown = text if keep == len(text) else f"{text[: keep - tail]} … {text[len(text) - tail :]}".rstrip()
        if (size := count(shown)) <= tokens:
            return shown
        misses += 1  # Where the middle is blank, a small cut saves no token, so the cuts grow.
        keep = min(keep - 1, int(keep * 0.97 ** (2 ** max(misses - 2, 0)) * tokens / size))
    return ""


def cost(message: Message) -> int:
    return message.tokens + MESSAGE_OVERHEAD


def total(messages: Sequence[Message]) -> int:
    return sum(map(attrgetter("tokens"), messages)) + MESSAGE_OVERHEAD * len(messages)


def heading_cost(heading: str, count: Count) -> int:
    """The cost includes the line breaks around the heading's section."""
    return count(heading) + 2


def oversize_share(tokens: int) -> int:
    """A message that is larger than the whole limit gets this much, so that it does not hide all before it."""
    return tokens // 2
