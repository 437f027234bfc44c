"""`token-buffer`: the newest messages that fit the limit."""

from bot.memory.prompt.budget import newest_that_fit
from bot.memory.strategies.view import Memory, View


async def select(view: View) -> Memory:
    return Memory(newest_that_fit(await view.source.newest(view.tokens), view.tokens, view.count))
