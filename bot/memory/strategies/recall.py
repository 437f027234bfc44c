"""Strategies that search the past for messages that fit the new one."""

from collections.abc import Iterator, Sequence

from bot.domain.messages import Message
from bot.domain.transcript import identity, total
from bot.memory.prompt.excerpts import excerpted
from bot.memory.prompt.recalled import fill, laid_out, likely_to_fit
from bot.memory.strategies.live import BLOCK, block_starts, interrupted, live_messages
from bot.memory.strategies.summaries import Summarised, read_summarised
from bot.memory.strategies.view import Memory, View

_TO_READ_A_FOLLOW_UP = 6  # messages
_UNMATCHED = 2000  # Outside a thread, recent messages fill a limit only up to so many tokens, or half if that is more.


async def vector(view: View) -> Memory:
    """Shows the past messages nearest in meaning."""
    newest = await view.source.newest(view.tokens, _TO_READ_A_FOLLOW_UP)
    return await _only_recalled(view, await view.source.matches(view.tokens, newest, meaning_only=True))


async def matches_alone(view: View) -> Memory:
    """It serves an answer that must cite, as recent messages and summaries have no numbers."""
    return await _only_recalled(view, _besides(await view.source.matches(view.tokens, ()), [view.question]))


async def _only_recalled(view: View, matches: Sequence[Message]) -> Memory:
    matches = await excerpted(matches, view.question, view.tokens, view.count)
    labels = await view.source.labels(matches)
    filled = fill(matches, labels, view.tokens, view.policy.timezone, view.count)
    return Memory(recalled=filled.messages, labels=labels, filled=filled)


async def hybrid(view: View) -> Memory:
    """Shows the newest messages, a summary, and the best keyword and meaning matches."""
    read = await read_summarised(view)
    starts, recent = block_starts(read, view.tokens * BLOCK), live_messages(view, read)
    if view.source.is_small_talk(read.newest):
        return Memory(recent, spare=read.spare)
    left = read.left - total(recent)
    found = await view.source.matches(left + total(recent) // 4, read.newest)  # Some will be among the recent.
    own = interrupted(view, read.newest, recent)[::-1]
    matches = [*own, *await excerpted(_besides(found, [*own, *recent]), view.question, left, view.count)]
    labels, zone = await view.source.labels(matches), view.policy.timezone
    most = view.tokens if view.in_thread else max(view.tokens // 2, _UNMATCHED)
    unseen = sum(message.tokens for message in _besides(matches, read.newest))  # No run of recent messages has these.
    for longer in _longer(recent, read, starts):  # Recent messages get room that recall does not need.
        if (room := read.left - (size := total(longer))) >= unseen and size <= most:
            others = _besides(matches, longer)
            may_fit = sum(message.tokens for message in others) <= room
            may_fit = may_fit and likely_to_fit(others, labels, room, zone, view.count) == others
            if may_fit and (filled := laid_out(others, labels, zone, view.count)).tokens <= room:
                return Memory(longer, read.summary, others, spare=read.spare, labels=labels, filled=filled)
    filled = fill(matches, labels, left, zone, view.count)
    return Memory(recent, read.summary, filled.messages, spare=read.spare, labels=labels, filled=filled)


def _longer(recent: list[Message], read: Summarised, starts: Sequence[int]) -> Iterator[list[Message]]:
    """Yields runs that hold more than `recent`, as far back as the summary's end. The longest come first."""
    newest = read.newest
    first = next((at for at, message in enumerate(newest) if recent and message.id == recent[0].id), len(newest))
    for start in [*(start for start in starts if read.uncovered <= start < first), first]:
        for run in (newest[start:], [*newest[start:first], *recent]):  # `recent` may be shortened.
            if run != recent:
                yield run


def _besides(matches: Sequence[Message], shown: Sequence[Message]) -> list[Message]:
    seen = set(map(identity, shown))
    return [message for message in matches if identity(message) not in seen]
