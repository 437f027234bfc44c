"""Strategies that search the past for messages that fit the new one."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

from bot.domain.conversations import Labels
from bot.domain.messages import Message
from bot.domain.transcript import cost, identity, total
from bot.memory.prompt.budget import exchange_start, last_exchange, newest_that_fit
from bot.memory.prompt.excerpts import excerpted
from bot.memory.prompt.packing import fill
from bot.memory.search.query import SITTING_GAP, follows_up, in_one_sitting
from bot.memory.strategies.summaries import Summarised, read_summarised
from bot.memory.strategies.view import Memory, View

_TO_READ_A_FOLLOW_UP = 6  # messages
# Shares of the limit: the most that a live conversation keeps whatever recall finds, and how much leaves at a time.
_LIVE, _FOLLOW_UP, _BLOCK = 0.45, 0.6, 0.2


async def vector(view: View) -> Memory:
    """The past messages nearest in meaning."""
    newest = await view.source.newest(view.tokens, _TO_READ_A_FOLLOW_UP)
    matches = await view.source.matches(view.tokens, newest, meaning_only=True)
    matches = await excerpted(matches, view.question, view.tokens, view.count)
    labels = await view.source.labels(matches)
    return Memory(recalled=pack(matches, view.tokens, view, labels), labels=labels)


async def hybrid(view: View) -> Memory:
    """The newest messages, a summary, and the best keyword and meaning matches."""
    read = await read_summarised(view)
    starts = _block_starts(read, view.tokens)
    recent = _thread(view, read, starts)
    left = read.left - total(recent)
    found = await view.source.matches(left + total(recent) // 4, read.newest)  # some will be among the recent
    matches = await excerpted(_besides(found, recent), view.question, left, view.count)
    labels = await view.source.labels(matches)
    for longer in _longer(recent, read, starts):  # with what recall does not need
        if (room := read.left - total(longer)) >= 0:
            others = _besides(matches, longer)
            if sum(message.tokens for message in others) <= room and len(pack(others, room, view, labels)) == len(
                others
            ):
                return Memory(longer, read.summary, others, spare=read.spare, labels=labels)
    return Memory(recent, read.summary, pack(matches, left, view, labels), spare=read.spare, labels=labels)


def _thread(view: View, read: Summarised, starts: Sequence[int]) -> list[Message]:
    """What no match may push out: the last exchange, and in a live conversation its last stretch."""
    newest, question = read.newest, view.question
    exchange = last_exchange(newest, min(view.tokens // 2, read.left), view.count)
    share = _FOLLOW_UP if follows_up(question, newest) else _LIVE if in_one_sitting(question, newest) else 0
    room = min(int(view.tokens * share), read.left) - total(exchange)
    if room <= 0:
        return exchange
    end = exchange_start(newest)
    sitting = max((at for at in range(1, end + 1) if newest[at].time - newest[at - 1].time > SITTING_GAP), default=0)
    # One long message is shortened, so that it does not cut the thread.
    earlier = newest_that_fit(newest[sitting:end], room, view.count)
    first = end - len(earlier)
    if first > sitting:
        blocks = (at for at in starts if first <= at < end and total(newest[first:at]) <= view.tokens * _BLOCK)
        earlier = earlier[next(blocks, first) - first :]
    return [*earlier, *exchange]


def _longer(recent: list[Message], read: Summarised, starts: Sequence[int]) -> Iterator[list[Message]]:
    """Runs that hold more than `recent`, as far back as the summary's end. The longest come first."""
    newest = read.newest
    first = next((at for at, message in enumerate(newest) if recent and message.id == recent[0].id), len(newest))
    for start in [*(start for start in starts if read.uncovered <= start < first), first]:
        for run in (newest[start:], [*newest[start:first], *recent]):  # `recent` may be shortened
            if run != recent:
                yield run


def _block_starts(read: Summarised, tokens: int) -> list[int]:
    """Counted from where the summary ends, so that a prompt's start holds still and providers can cache it."""
    offsets = [0, *accumulate(map(cost, read.newest))]
    blocks = [(offset - offsets[read.uncovered]) // max(tokens * _BLOCK, 1) for offset in offsets[:-1]]
    return [0, *(at for at, (before, block) in enumerate(pairwise(blocks), 1) if block != before)]


def _besides(matches: Sequence[Message], shown: Sequence[Message]) -> list[Message]:
    seen = set(map(identity, shown))
    return [message for message in matches if identity(message) not in seen]


def pack(matches: Sequence[Message], tokens: int, view: View, labels: Labels | None = None) -> list[Message]:
    return fill(matches, labels or {}, tokens, view.policy.timezone, view.count)
