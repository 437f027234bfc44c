"""Fills a number of tokens with the best matches and their headings."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Sequence
from operator import attrgetter

from bot.domain.conversations import Conversation, Label, Labels, conversations, is_source, together
from bot.domain.messages import Count, Message
from bot.domain.places import Place
from bot.domain.transcript import heading_cost
from bot.memory.prompt.budget import RECALLED, recalled_section


def fill(
    matches: Sequence[Message], labels: Labels, tokens: int, timezone: str, count: Count, first: int = 1
) -> list[Message]:
    """`first` is the number of the first heading."""
    chosen, by_session = list[Message](), defaultdict[tuple[str, bool], list[Message]](list)
    left = tokens - heading_cost(RECALLED, count)
    for message in matches:
        if (size := message.tokens) > left:
            continue
        label, citable = labels.get(message.session) or Label(Place(message.session)), is_source(message)
        others = by_session[message.session, citable]
        at = bisect(others, message.position, key=attrgetter("position"))
        if not any(together(other, message, label, timezone) for other in others[max(at - 1, 0) : at + 1]):
            size += count(Conversation(label, [message], message, citable).heading(first, timezone) + "\n")
        if size <= left:
            chosen.append(message)
            others.insert(at, message)
            left -= size
    while chosen and count(recalled_section(conversations(chosen, labels, timezone), timezone, first)) + 1 > tokens:
        chosen.pop()
    return chosen
