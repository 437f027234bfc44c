"""Fits recalled messages into their part of a prompt, with the headings and date lines that they need."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

from bot.domain.conversations import (
    Conversation,
    Label,
    Labels,
    conversations,
    is_document,
    is_source,
    threads_by_root,
    together,
)
from bot.domain.messages import Count, Message
from bot.domain.piece_text import read_piece
from bot.domain.places import KNOWLEDGE, Place
from bot.domain.transcript import day, heading_cost, identity, line
from storage.tables.rows import LEFT_OUT

RECALLED = "[Earlier messages]"
_FENCES, _BETWEEN_PIECES = 3, 2  # tokens
_POSITION = attrgetter("position")
# All digits cost the same. So these stand for any day and time, and a `count` that keeps its results knows them.
_DAY, _MINUTE = "0000-00-00\n", "0000-00-00 00:00"


class Recalled(NamedTuple):
    messages: Sequence[Message] = ()  # best first
    numbered: Sequence[tuple[int, Conversation]] = ()  # Those that cannot be cited do not show their number.
    tokens: int = 0

    def text(self, timezone: str) -> str:
        return "\n".join([RECALLED, *(one.text(number, timezone) for number, one in self.numbered)])


def laid_out(messages: Sequence[Message], labels: Labels, timezone: str, count: Count, first: int = 1) -> Recalled:
    """Groups messages into conversations, of which the citable ones are numbered from `first`."""
    found = conversations(messages, labels, timezone)
    numbered = list(enumerate(found, first - sum(not one.citable for one in found)))
    tokens = sum(_cost(one, number, timezone, count) for number, one in numbered)
    return Recalled(messages, numbered, tokens and tokens + count(RECALLED + "\n"))


def _cost(conversation: Conversation, number: int, timezone: str, count: Count) -> int:
    """No token reaches into the next line, so lines add up, and most of them were counted when they were stored."""
    if KNOWLEDGE in conversation.match.session:
        return count(conversation.text(number, timezone) + "\n")
    tokens, days = _heading_cost(conversation, number, count), set()
    for one in conversation.messages:
        tokens += one.tokens if _is_as_counted(one) else count(line(one.speaker, one.text) + "\n")
        days.add(day(one.position, timezone))
    return tokens + (len(days) - 1) * count(_DAY)


def _is_as_counted(message: Message) -> bool:
    """Marks are added after the count. And the model may have changed, whose vocabulary matters most outside ASCII."""
    text = message.text
    is_plain = text.isascii() or len(text.encode(errors="replace")) - len(text) <= len(text) // 16
    return is_plain and not message.speaker.startswith("[") and LEFT_OUT not in text


def _heading_cost(conversation: Conversation, number: int, count: Count) -> int:
    return count(conversation.heading_at(int("1" * len(str(number))), _MINUTE) + "\n")


def fill(
    matches: Sequence[Message], labels: Labels, tokens: int, timezone: str, count: Count, first: int = 1
) -> Recalled:
    """Chooses the best matches that fit `tokens` with their headings, which are numbered from `first`."""
    chosen, by_session = list[Message](), defaultdict[tuple[str, bool], list[Message]](list)
    left, threads = tokens - heading_cost(RECALLED, count), threads_by_root(matches, labels)
    headings: dict[int, int] = {}  # This is what each chosen message pays for the line above it.

    def above(message: Message, before: Message | None, label: Label, citable: bool) -> int:
        """Counts the heading or the date line that a message needs after another of its session."""
        if not (before and together(before, message, label)):
            alone = Conversation(label, [message], message, citable)
            return (
                count(alone.heading(first, timezone) + "\n")
                if alone.is_official
                else _heading_cost(alone, first, count)
            )
        return 0 if day(message.position, timezone) == day(before.position, timezone) else count(_DAY)

    def piece_cost(piece: Message, others: list[Message]) -> int:
        """A page has its title and its fence once, and no speaker. Only short lines are counted again, for speed."""
        title, path, _ = read_piece(piece.text)
        size = piece.tokens - count(line(piece.speaker, f"{title}\n") + "\n") + _BETWEEN_PIECES
        if not others:
            heading = Conversation(Label(Place("")), [piece], piece).heading(first, timezone)
            return size + count(heading + "\n") + _FENCES
        is_repeated = path and any(read_piece(one.text)[1] == path for one in others)
        return size - count(path + "\n") + 1 if is_repeated else size

    for message in matches:
        if is_document(message):
            pieces = by_session[message.session, True]
            if (size := piece_cost(message, pieces)) <= left:
                chosen.append(message)
                pieces.append(message)
                left -= size
            continue
        if message.tokens > left:
            continue
        session, citable = threads.get(identity(message), message.session), is_source(message)
        label, others = labels.get(session) or Label(Place(session)), by_session[session, citable]
        at = bisect(others, message.position, key=_POSITION)
        changed = {message.id: above(message, others[at - 1] if at else None, label, citable)}
        size = message.tokens + changed[message.id]
        for after in others[at : at + 1]:
            changed[after.id] = above(after, message, label, citable)
            size += changed[after.id] - headings[after.id]
        if size <= left:
            chosen.append(message)
            others.insert(at, message)
            headings.update(changed)
            left -= size
    while (recalled := laid_out(chosen, labels, timezone, count, first)).tokens > tokens and chosen:
        chosen.pop()
    return recalled
