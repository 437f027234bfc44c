"""`vector`: the past messages nearest in meaning."""

from bot.memory.prompt.excerpts import excerpted
from bot.memory.prompt.packing import pack
from bot.memory.strategies.view import Memory, View

_TO_READ_A_FOLLOW_UP = 6  # messages


async def select(view: View) -> Memory:
    newest = await view.source.newest(view.tokens, _TO_READ_A_FOLLOW_UP)
    matches = await view.source.matches(view.tokens, newest, meaning_only=True)
    return Memory(recalled=pack(await excerpted(matches, view.question, view.tokens, view.count), view.tokens, view))
