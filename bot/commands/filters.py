"""The filters of `search`: `from:`, `in:`, `since:`, `after:`, `until:`, `before:` and `during:`."""

from dataclasses import replace

import regex

from bot.commands.invocation import Invocation
from bot.domain.audience import Filter
from bot.domain.errors import InputError
from bot.domain.text.months import MONTH
from bot.domain.text.strings import excerpt
from bot.memory.api import Reader
from bot.memory.periods import NAMES, bounds
from bot.memory.pointers import pools_named

_MONTH = rf"{MONTH}\b"
_DAY, _YEAR = r"\d\d?(?:st|nd|rd|th)?\b", r"(?:,? \d{4}\b)"
_DATE = rf"(?:last|this) \w+|\d+ \w+ ago|(?:{_MONTH} {_DAY}|{_DAY} {_MONTH}){_YEAR}?|{_MONTH}{_YEAR}"
_TIME = r"(?: (?:at )?\d\d?(?::\d\d(?: ?[ap]m)?| ?[ap]m)\b)"
# "cannot log in: password" is no filter.
_FILTER = regex.compile(
    rf"""(?<!\S)(?:(?P<time>{"|".join(NAMES)}):(?P<date>(?:{_DATE}){_TIME}?|[\w-]{{1,10}}{_TIME})"""
    rf"""|(?P<time>since|until):(?P<date>(?= \d) \S+{_TIME}?)"""
    rf"""|(?P<name>from|in|{"|".join(NAMES)}):(?: (?=[#@]))?(?:["“](?P<quoted>[^"”\n]{{1,100}})["”]|(?P<word>\S+)))""",
    regex.IGNORECASE,
)
_MOST, _NAME_WORDS = 20, 3


async def read_filters(use: Invocation, reader: Reader, text: str) -> tuple[str, Filter, Reader]:
    """Returns the words to look for, the filter, and the reader within the channels that are named."""
    only, channels, words, times = Filter(), set[str](), list[str](), dict[str, str]()
    while len(words) < _MOST and (match := _FILTER.search(text)):
        name, value = (match["time"] or match["name"]).lower(), match["date"] or match["quoted"] or match["word"]
        words.append(text[: match.start()])
        text = text[match.end() :]
        if name == "in":
            channels |= channels_named(reader, value.lstrip("#"))
        elif name == "from":
            ids, text = await _authors(use, value.removeprefix("@"), text, whole=bool(match["quoted"]))
            only = replace(only, author_ids=frozenset(ids) | (only.author_ids or frozenset()))
        else:
            times[name] = value.strip()
    since, until = bounds(times, use.core.clock(), use.policy.timezone)
    if channels:
        reader = replace(reader, reach=reader.reach.narrowed(channels))
    return "".join([*words, text]).strip(), replace(only, since=since, until=until), reader


def channels_named(reader: Reader, name: str) -> set[str]:
    if not (found := pools_named(reader.reach, reader.place, name)):
        raise InputError(f"there is no channel named #{excerpt(name, 100)} that I can use here")
    return found


async def _authors(use: Invocation, name: str, rest: str, *, whole: bool) -> tuple[set[str], str]:
    """Returns the ids of the members of that name, and the text that is left. A name may have several words."""
    if name.lower() == "me":
        return {use.call.caller.id}, rest
    for more in range(0 if whole else _NAME_WORDS, -1, -1):
        words = rest.split(None, more)
        if ids := await use.core.store.members.named(use.place.server, " ".join([name, *words[:more]])):
            return ids, " " + "".join(words[more:])
    return set(), rest
