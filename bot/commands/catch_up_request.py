"""Reads the text of `catch-up`: channels, a period, or both."""

from collections.abc import Collection
from dataclasses import replace

from bot.commands.filters import channels_named
from bot.commands.invocation import Invocation
from bot.domain import limits
from bot.domain.audience import Filter, Reach
from bot.domain.errors import InputError
from bot.memory.api import Reader
from bot.memory.periods import period
from bot.memory.pointers import spellings

_EVERYWHERE = ("everywhere", "all", "server")
_NARROW = "I read other channels only once an admin runs `/memory learn server`"
_JOINING = ("in", "on", "and", "here")


def read_request(use: Invocation, reader: Reader) -> tuple[Reader, Filter | None, str]:
    """The reader within the places that are named, the period if one is, and what cannot be done as asked."""
    place, reach, everywhere = use.place, reader.reach, False
    known, channels, rest = {one for name in reach.names.values() for one in spellings(name)}, set[str](), list[str]()
    for word in use.text("text")[: limits.NOTE_CHARACTERS].replace(",#", ", #").split():
        bare = word.removeprefix("in:").rstrip(",").casefold()
        if bare in _EVERYWHERE:
            everywhere = True
        elif bare.startswith("#") or (bare in known and not (rest or _is_period(use, bare))):
            channels |= _channels(use, reader, bare.lstrip("#"))
        elif bare not in _JOINING or (bare == "and" and rest):
            rest.append(word)
    only = period(" ".join(rest).removesuffix(" and"), use.core.clock(), use.policy.timezone) if rest else None
    if channels:
        reach = within(reach, channels)
    elif not everywhere:
        reach = within(reach, [place.pool], place.session if place.parent else "")
    return replace(reader, reach=reach), only, f"{_NARROW}." if everywhere and use.policy.reach != "server" else ""


def _is_period(use: Invocation, word: str) -> bool:
    try:
        return bool(period(word, use.core.clock(), use.policy.timezone))
    except InputError:
        return False


def _channels(use: Invocation, reader: Reader, name: str) -> set[str]:
    try:
        return channels_named(reader, name)
    except InputError as error:
        raise InputError(str(error) if use.policy.reach == "server" else f"{error}; {_NARROW}") from None


def within(reach: Reach, pools: Collection[str], session: str = "") -> Reach:
    return replace(reach.narrowed(pools), only_session=session or reach.only_session)
