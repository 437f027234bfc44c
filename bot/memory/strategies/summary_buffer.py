"""`summary-buffer`: the newest messages word for word, and a summary of all before them."""

from bot.domain.transcript import total
from bot.memory.prompt.budget import exchange_start, newest_that_fit
from bot.memory.strategies.summarised import read_summarised
from bot.memory.strategies.view import Memory, View


async def select(view: View) -> Memory:
    read = await read_summarised(view)
    newest = read.newest
    if total(newest) <= view.tokens:
        return Memory(newest, spare=read.spare)
    recent = newest_that_fit(newest, read.left, view.count, view.tokens)
    # Begin where a chunk begins: the prompt's start then holds still for many turns, and providers can cache it.
    start = first = len(newest) - len(recent)
    while 0 < start < min(read.uncovered, exchange_start(newest)) and newest[start].chunk == newest[start - 1].chunk:
        start += 1
    return Memory(recent[start - first :], read.summary, spare=read.spare)
