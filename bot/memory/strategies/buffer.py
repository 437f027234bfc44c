"""`buffer`: the whole session, up to the context window."""

from collections.abc import Sequence

from bot.concurrency.long_text import off_loop
from bot.domain.messages import Message
from bot.domain.transcript import cost
from bot.memory.prompt.budget import newest_that_fit
from bot.memory.strategies.view import Memory, View


async def select(view: View) -> Memory:
    return await within_window(await view.source.newest(view.room), view)


async def within_window(messages: Sequence[Message], view: View) -> Memory:
    """Shortening a message that is larger than the context window counts most of it several times."""
    oversize = sum(len(message.text) for message in messages if cost(message) > view.room)
    return Memory(await off_loop(oversize, newest_that_fit, messages, view.room, view.count))
