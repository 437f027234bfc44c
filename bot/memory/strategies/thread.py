"""For the turn at which the bot joins a thread, under a strategy that would not show what was said there."""

from dataclasses import replace

from bot.domain.transcript import total
from bot.memory.prompt.budget import newest_that_fit
from bot.memory.strategies.view import Memory, Strategy, View


async def with_thread(strategy: Strategy, view: View) -> Memory:
    thread = newest_that_fit(await view.source.newest(view.tokens // 2), view.tokens // 2, view.count)
    memory = await strategy.select(replace(view, tokens=view.tokens - total(thread)))
    shown = {message.id for message in thread}
    return replace(memory, recent=thread, recalled=[message for message in memory.recalled if message.id not in shown])
