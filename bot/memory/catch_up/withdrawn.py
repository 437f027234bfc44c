"""Finds the messages that were erased or edited while a catch-up read them, and the text that tells of them."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from bot.concurrency.threads import off_loop
from bot.domain.errors import StaleError
from bot.domain.messages import Message
from bot.domain.text.terms import terms
from bot.domain.transcript import line
from bot.memory.catch_up.period import Period
from bot.memory.catch_up.points import PointTaker
from storage.store import Store

_MOST = 1_000  # If more messages than this are gone, the period is read again.


@dataclass(frozen=True, slots=True)
class Withdrawn:
    ids: frozenset[int] = frozenset()
    words: frozenset[str] = frozenset()  # No other cited message holds these words of theirs.

    def shows_in(self, text: str, cited: Iterable[Message]) -> bool:
        return any(message.id in self.ids for message in cited) or not self.words.isdisjoint(terms(text))


async def withdrawn_ids(store: Store, taker: PointTaker, ids: Sequence[int]) -> set[int]:
    """Raises StaleError if there is any, unless the taker is forgiving. An unstored message has an id below 0."""
    gone = await store.history.erased([number for number in ids if number > 0])
    if taker.changed and (changed := await taker.changed()):
        gone |= changed.intersection(ids)
    if len(gone) > (_MOST if taker.forgiving else 0):
        raise StaleError
    return gone


async def without_withdrawn(period: Period, store: Store, taker: PointTaker) -> tuple[Period, Withdrawn]:
    """Leaves out the points that cite such a message or repeat its words."""
    if not (gone := await withdrawn_ids(store, taker, period.ids)):
        return period, Withdrawn()
    size = sum(len(message.text) for point in period.points for message in point.cited)
    period, withdrawn = await off_loop(size + sum(len(period.lines[number]) for number in gone), _without, period, gone)
    if not period.points:
        raise StaleError
    return period, withdrawn


def _without(period: Period, gone: Collection[int]) -> tuple[Period, Withdrawn]:
    words = {word for number in gone for word in terms(period.lines[number])}
    for message in {one for point in period.points for one in point.cited if one.id not in gone}:
        words.difference_update(terms(line(message.speaker, message.text)))
    withdrawn = Withdrawn(frozenset(gone), frozenset(words))
    points = [point for point in period.points if not withdrawn.shows_in(point.text, point.cited)]
    return period.without(gone, points), withdrawn
