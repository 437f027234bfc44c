"""`summary`: a running summary, plus whatever it does not cover yet."""

from bot.memory.budget import newest_that_fit
from bot.memory.summarised import read_summarised
from bot.memory.view import Memory, View


async def select(view: View) -> Memory:
    read = await read_summarised(view)
    recent = newest_that_fit(read.newest[read.uncovered :], read.left, view.count, view.tokens)
    return Memory(recent, read.summary, spare=read.spare)
