"""Fills a number of tokens with the best matches."""

from collections.abc import Sequence

from bot.domain.messages import Message
from bot.domain.transcript import day, heading_cost
from bot.memory.prompt.budget import RECALLED, recalled_section
from bot.memory.strategies.view import View


def pack(matches: Sequence[Message], tokens: int, view: View) -> list[Message]:
    timezone, chosen, days = view.policy.timezone, list[Message](), set[str]()
    left = tokens - heading_cost(RECALLED, view.count)
    for message in matches:
        today = day(message.position, timezone)
        size = message.tokens + (0 if today in days else view.count(today + "\n"))
        if size <= left:
            chosen.append(message)
            days.add(today)
            left -= size
    while chosen and view.count(recalled_section(chosen, timezone)) + 1 > tokens:
        chosen.pop()
    return chosen
