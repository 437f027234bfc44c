"""`summary`: a running summary, plus whatever it does not cover yet."""

from bot.domain.transcript import total
from bot.memory.prompt.budget import newest_that_fit
from bot.memory.strategies.summarised import read_summarised
from bot.memory.strategies.view import Memory, View


async def select(view: View) -> Memory:
    read = await read_summarised(view)
    if total(read.newest) <= view.tokens:  # as when the limit has been raised
        return Memory(read.newest, spare=read.spare)
    recent = newest_that_fit(read.newest[read.uncovered :], read.left, view.count, view.tokens)
    return Memory(recent, read.summary, spare=read.spare)
