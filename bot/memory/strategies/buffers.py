"""`window`: the last k exchanges. Messages that the bot only overheard among them come along, within the limit."""

from collections.abc import Sequence

from bot.domain.messages import Message
from bot.domain.transcript import cost
from bot.memory.strategies.buffer import within_window
from bot.memory.strategies.view import Memory, View

_MOST_OVERHEARD = 2_000  # the search for exchanges gives up after this many other messages


async def select(view: View) -> Memory:
    k = view.policy.k
    wanted, kept = 2 * k, list[Message]()
    while wanted:
        newest = await view.source.newest(view.room, wanted)
        kept, exchanges = _last_exchanges(newest, k, view.tokens)
        if exchanges == k or len(newest) < wanted or wanted > 2 * k + _MOST_OVERHEARD:
            break
        wanted *= 4
    return await within_window(kept, view)


def _last_exchanges(messages: Sequence[Message], k: int, spare: int) -> tuple[list[Message], int]:
    kept, exchanges, answered = [], 0, False
    for message in reversed(messages):
        opens = message.role == "user" and (answered or message.origin == "addressed")
        answered = message.role == "assistant"
        if opens or answered or (spare := spare - cost(message)) >= 0:
            kept.append(message)
        if (exchanges := exchanges + opens) == k:
            break
    return kept[::-1], exchanges
