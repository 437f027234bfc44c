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
from bot.domain.transcript import heading_cost, identity, line, same_day

RECALLED = "[Earlier messages]"
_FENCES, _BETWEEN_PIECES = 3, 2  # tokens
_POSITION = attrgetter("position")
# All digits cost the same, so these stand for any day and time. A cached `count` then meets few different headings.
_DAY, _MINUTE = "0000-00-00\n", "0000-00-00 00:00"


class Recalled(NamedTuple):
    messages: Sequence[Message] = ()  # best first
    numbered: Sequence[tuple[int, Conversation]] = ()  # Those that cannot be cited do not show their number.
    text: str = ""
    tokens: int = 0


def laid_out(messages: Sequence[Message], labels: Labels, timezone: str, count: Count, first: int = 1) -> Recalled:
    """Groups messages into conversations, of which the citable ones are numbered from `first`."""
    found = conversations(messages, labels, timezone)
    numbered = list(enumerate(found, first - sum(not one.citable for one in found)))
    text = "\n".join([RECALLED, *(one.text(number, timezone) for number, one in numbered)])
    # Stored counts only choose the messages, as they may be from another model's vocabulary.
    return Recalled(messages, numbered, text, count(text + "\n")) if messages else Recalled()


def _heading_cost(conversation: Conversation, number: int, timezone: str, count: Count) -> int:
    if KNOWLEDGE in conversation.match.session:
        return count(conversation.heading(number, timezone) + "\n")
    return count(conversation.heading_at(int("1" * len(str(number))), _MINUTE) + "\n")


def fill(
    matches: Sequence[Message], labels: Labels, tokens: int, timezone: str, count: Count, first: int = 1
) -> Recalled:
    """Chooses the best matches that fit `tokens` with their headings, which are numbered from `first`."""
    chosen = likely_to_fit(matches, labels, tokens, timezone, count, first)
    while (recalled := laid_out(chosen, labels, timezone, count, first)).tokens > tokens and chosen:
        # This is mostly one message. Where stored counts are far too low, each round takes off half of the excess.
        del chosen[-max(len(chosen) * (recalled.tokens - tokens) // (2 * recalled.tokens), 1) :]
    return recalled


def likely_to_fit(
    matches: Sequence[Message], labels: Labels, tokens: int, timezone: str, count: Count, first: int = 1
) -> list[Message]:
    chosen, by_session = list[Message](), defaultdict[tuple[str, bool], list[Message]](list)
    left, threads = tokens - heading_cost(RECALLED, count), threads_by_root(matches, labels)
    headings: dict[int, int] = {}  # This is what each chosen message pays for the line above it.

    def above(message: Message, before: Message | None, label: Label, citable: bool) -> int:
        """Counts the heading or the date line that a message needs after another of its session."""
        if not (before and together(before, message, label)):
            return _heading_cost(Conversation(label, [message], message, citable), first, timezone, count)
        return 0 if same_day(message.position, before.position, timezone) else count(_DAY)

    def piece_cost(piece: Message, others: list[Message]) -> int:
        """A page has its title and its fence once, and no speaker. Only short lines are counted again, for speed."""
        title, path, _ = read_piece(piece.text)
        size = piece.tokens - count(line(piece.speaker, f"{title}\n") + "\n") + _BETWEEN_PIECES
        if not others:
            return (
                size + _heading_cost(Conversation(Label(Place("")), [piece], piece), first, timezone, count) + _FENCES
            )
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
    return chosen
