"""`hybrid`: the newest messages, a summary, and the best keyword and meaning matches."""

from bot.memory.budget import last_exchange, newest_that_fit, total
from bot.memory.packing import pack
from bot.memory.summarised import read_summarised
from bot.memory.view import Memory, View


async def select(view: View) -> Memory:
    read = await read_summarised(view)
    exchange = last_exchange(read.newest, view.tokens // 2, view.count)
    recent = newest_that_fit(read.newest, view.tokens // 3, view.count)
    if len(recent) <= len(exchange):
        recent = exchange
    shown = {message.id for message in recent}
    left = read.left - total(recent)
    matches = [message for message in await view.shelf.matches(left, read.newest) if message.id not in shown]
    return Memory(recent, read.summary, pack(matches, left, view), spare=read.spare)
