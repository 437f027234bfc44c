"""Strategies that show the newest messages and nothing else."""

from collections.abc import Sequence

from bot.concurrency.threads import off_loop
from bot.domain.messages import Message
from bot.domain.transcript import cost
from bot.memory.prompt.budget import newest_that_fit
from bot.memory.strategies.view import Memory, View

_MOST_OVERHEARD = 2_000  # The search for exchanges gives up after this many other messages.


async def buffer(view: View) -> Memory:
    """Shows the whole session, up to the context window."""
    return await within_window(await view.source.newest(view.room), view)


async def within_window(messages: Sequence[Message], view: View) -> Memory:
    """Shortening a message that is larger than the context window counts most of it several times."""
    oversize = sum(len(message.text) for message in messages if cost(message) > view.room)
    return Memory(await off_loop(oversize, newest_that_fit, messages, view.room, view.count))


async def token_buffer(view: View) -> Memory:
    """Shows the newest messages that fit the limit."""
    return Memory(newest_that_fit(await view.source.newest(view.tokens), view.tokens, view.count))


async def window(view: View) -> Memory:
    """Shows the last k exchanges. Messages that the bot only overheard among them come along, within the limit."""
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
