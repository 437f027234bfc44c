"""Fills a number of tokens with the best matches."""

from collections.abc import Sequence

from bot.memory.budget import RECALLED, heading_cost
from bot.memory.transcript import dated, day
from bot.memory.view import View
from bot.types import Message


def pack(matches: Sequence[Message], tokens: int, view: View) -> list[Message]:
    timezone, tokens = view.policy.timezone, tokens - heading_cost(RECALLED, view.count)
    chosen, days, left = [], set(), tokens
    for message in matches:
        today = day(message.position, timezone)
        size = message.tokens + (0 if today in days else view.count(today + "\n"))
        if size <= left:
            chosen.append(message)
            days.add(today)
            left -= size
    while chosen and view.count(dated(chosen, timezone)) > tokens:
        chosen.pop()
    return chosen
