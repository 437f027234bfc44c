"""Puts messages in reading order, and cuts them into chunks that each fit one model call."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

from bot.domain.messages import Message
from bot.domain.places import Place
from bot.domain.transcript import identity

T = TypeVar("T")


def in_reading_order(messages: Iterable[Message], places: Mapping[str, Place]) -> list[Message]:
    """Orders by time, but puts a thread's replies straight after its root. A root that is held twice comes once."""
    copies = sorted(messages, key=lambda message: -message.id)  # Every caller must keep the same copy.
    ordered = sorted({identity(one): one for one in copies}.values(), key=lambda one: (one.position, one.id))
    roots = {(places[one.session].channel, one.external_id): at for at, one in enumerate(ordered)}
    starts: dict[str, int] = {}

    def start(at: int) -> int:
        if not (place := places[ordered[at].session]).parent:
            return at
        return starts.setdefault(place.session, roots.get((place.channel, place.root_id), at))

    return [ordered[at] for at in sorted(range(len(ordered)), key=start)]


def cut(items: Sequence[T], size: Callable[[T], int], most: int) -> list[list[T]]:
    """Cuts items into runs of about equal size. None is above `most`, unless one item alone is."""
    left = sum(map(size, items))
    chunks: list[list[T]] = []
    filled = target = 0.0
    for item in items:
        if not chunks or filled >= target or filled + size(item) > most:
            chunks.append([])
            filled, target = 0, left / max(math.ceil(left / (0.95 * most)), 1)
        chunks[-1].append(item)
        filled += size(item)
        left -= size(item)
    return chunks
