"""Fills a number of tokens with the best matches and their headings."""

from collections import defaultdict
from collections.abc import Sequence

from bot.domain.conversations import Conversation, Label, Labels, conversations, together
from bot.domain.messages import Count, Message
from bot.domain.places import Place
from bot.domain.transcript import heading_cost
from bot.memory.prompt.budget import RECALLED, recalled_section


def fill(matches: Sequence[Message], labels: Labels, tokens: int, timezone: str, count: Count) -> list[Message]:
    chosen, by_session = list[Message](), defaultdict[str, list[Message]](list)
    left = tokens - heading_cost(RECALLED, count)
    for message in matches:
        if (size := message.tokens) > left:
            continue
        label, others = labels.get(message.session) or Label(Place(message.session)), by_session[message.session]
        if not any(together(other, message, label, timezone) for other in reversed(others)):
            size += count(Conversation(label, [message], message).heading(1, timezone) + "\n")
        if size <= left:
            chosen.append(message)
            others.append(message)
            left -= size
    while chosen and count(recalled_section(conversations(chosen, labels, timezone), timezone)) + 1 > tokens:
        chosen.pop()
    return chosen
