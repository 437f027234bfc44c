"""`buffer`: the whole session, up to the context window."""

from bot.memory.budget import newest_that_fit
from bot.memory.view import Memory, View


async def select(view: View) -> Memory:
    return Memory(newest_that_fit(await view.shelf.newest(view.room), view.room, view.count))
