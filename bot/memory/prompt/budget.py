"""What things cost in a prompt, and how much of them fits. Messages are counted once, when they are stored."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from operator import attrgetter

from bot.domain.conversations import (
    Conversation,
    Label,
    Labels,
    conversations,
    is_document,
    is_source,
    listed,
    threads_by_root,
    together,
)
from bot.domain.messages import Count, Message
from bot.domain.piece_text import read_piece
from bot.domain.places import Place
from bot.domain.transcript import MESSAGE_OVERHEAD, clipped, cost, day, heading_cost, identity, line, oversize_share
from bot.settings.policy import Policy

SUMMARY = "[Summary of the earlier conversation]"
RECALLED = "[Earlier messages]"
FACTS = "[Known facts]"
ROOT = "[This thread began with]"

# Each pair has two shares of the limit: the most for the summary, and what stays word for word when it is made.
_SHARES, _USUAL_SHARES = {"summary": (1 / 2, 0.0), "hybrid": (1 / 10, 0.25)}, (1 / 3, 0.35)
_LONGEST_SUMMARY = 1000
_FENCES, _BETWEEN_PIECES = 3, 2  # tokens


def recalled_section(recalled: Sequence[Conversation], timezone: str, first: int = 1) -> str:
    return "\n".join([RECALLED, *listed(recalled, timezone, first)])


def summary_cost(text: str, count: Count) -> int:
    return count(f"{SUMMARY} {text}") + 2 if text else 0


def summary_limit(policy: Policy, tokens: int) -> int:
    share = _SHARES.get(policy.strategy, _USUAL_SHARES)[0]
    return min(_LONGEST_SUMMARY, max(int(tokens * share), min(40, tokens // 2)))


def verbatim_limit(policy: Policy, tokens: int) -> int:
    return int(tokens * _SHARES.get(policy.strategy, _USUAL_SHARES)[1])


def shortened(message: Message, tokens: int, count: Count) -> Message | None:
    """Leaves out the middle of the message, so that it costs at most `tokens`."""
    if cost(message) <= tokens:
        return message
    room = tokens - MESSAGE_OVERHEAD
    text = clipped(message.text, room, lambda text: count(line(message.speaker, text) + "\n"))
    return message._replace(text=text, tokens=count(line(message.speaker, text) + "\n")) if text else None


def newest_that_fit(messages: Sequence[Message], tokens: int, count: Count, limit: int | None = None) -> list[Message]:
    """Only a message that is larger than all of `limit` (by default `tokens`) is shortened."""
    kept, left = list[Message](), tokens
    for message in reversed(messages):
        if cost(message) > (limit or tokens) or (not kept and cost(message) > left):
            if not (short := shortened(message, min(left, oversize_share(limit or tokens)), count)):
                break
            message = short
        if (left := left - cost(message)) < 0:
            break
        kept.append(message)
    return kept[::-1]


def exchange_start(messages: Sequence[Message]) -> int:
    """The last exchange begins at the question that the bot last answered, or else is the last two messages."""
    for index in range(len(messages) - 1, max(len(messages) - 3, 0) - 1, -1):
        if messages[index].role == "assistant":
            return max(index - 1, 0)
    return max(len(messages) - 2, 0)


def last_exchange(messages: Sequence[Message], tokens: int, count: Count) -> list[Message]:
    """If the last exchange does not fit `tokens`, its longer messages are shortened."""
    exchange = list(messages[exchange_start(messages) :])
    fitted: dict[int, Message | None] = {}
    for done, message in enumerate(sorted(exchange, key=cost)):
        short = fitted[message.id] = shortened(message, tokens // (len(exchange) - done), count)
        tokens -= cost(short) if short else 0
    return [short for message in exchange if (short := fitted[message.id])]


def fitted_summary(parts: Sequence[str], tokens: int, count: Count) -> str:
    text = " ".join(" ".join(parts).split())
    return clipped(text, tokens, lambda text: summary_cost(text, count))


def fill(
    matches: Sequence[Message], labels: Labels, tokens: int, timezone: str, count: Count, first: int = 1
) -> list[Message]:
    """Chooses the best matches that fit `tokens` with their headings, which are numbered from `first`."""
    chosen, by_session = list[Message](), defaultdict[tuple[str, bool], list[Message]](list)
    left, threads = tokens - heading_cost(RECALLED, count), threads_by_root(matches, labels)

    def headings(run: list[Message], label: Label, citable: bool) -> int:
        """Counts the headings and date lines of messages of one session, which are in order."""
        lines = []
        for before, one in zip([None, *run], run, strict=False):
            if not (before and together(before, one, label)):
                lines.append(Conversation(label, [one], one, citable).heading(first, timezone))
            elif day(before.position, timezone) != (today := day(one.position, timezone)):
                lines.append(today)
        return sum(line_cost(text) for text in lines)

    def piece_cost(piece: Message, others: list[Message]) -> int:
        """A page has its title and its fence once, and no speaker. Only short lines are counted again, for speed."""
        title, path, _ = read_piece(piece.text)
        size = piece.tokens - line_cost(line(piece.speaker, f"{title}\n")) + _BETWEEN_PIECES
        if not others:
            return size + line_cost(Conversation(Label(Place("")), [piece], piece).heading(first, timezone)) + _FENCES
        return size - line_cost(path) + 1 if path and any(read_piece(one.text)[1] == path for one in others) else size

    line_cost = cache(lambda text: count(text + "\n"))
    for message in matches:
        if is_document(message):
            pieces = by_session[message.session, True]
            if (size := piece_cost(message, pieces)) <= left:
                chosen.append(message)
                pieces.append(message)
                left -= size
            continue
        if (size := message.tokens) > left:
            continue
        session, citable = threads.get(identity(message), message.session), is_source(message)
        label, others = labels.get(session) or Label(Place(session)), by_session[session, citable]
        at = bisect(others, message.position, key=attrgetter("position"))
        before, after = others[max(at - 1, 0) : at], others[at : at + 1]
        size += headings([*before, message, *after], label, citable) - headings(before + after, label, citable)
        if size <= left:
            chosen.append(message)
            others.insert(at, message)
            left -= size
    while chosen and count(recalled_section(conversations(chosen, labels, timezone), timezone, first)) + 1 > tokens:
        chosen.pop()
    return chosen
