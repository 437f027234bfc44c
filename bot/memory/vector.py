"""`vector`: the past messages nearest in meaning."""

from bot.memory.packing import pack
from bot.memory.view import Memory, View


async def select(view: View) -> Memory:
    matches = await view.shelf.matches(view.tokens, await view.shelf.newest(view.tokens, 2), meaning_only=True)
    return Memory(recalled=pack(matches, view.tokens, view))
