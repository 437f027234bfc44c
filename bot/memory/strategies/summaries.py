"""Strategies that put a summary in the place of older messages."""

from dataclasses import dataclass

from bot.domain.messages import Message
from bot.domain.transcript import total
from bot.memory.prompt.budget import exchange_start, fitted_summary, newest_that_fit, summary_cost, summary_limit
from bot.memory.strategies.view import Memory, View


@dataclass(frozen=True, slots=True)
class Summarised:
    newest: list[Message]
    uncovered: int  # This is the index in `newest` of the first message that the summary does not cover.
    summary: str
    left: int  # The summary leaves so many tokens.
    spare: int


async def read_summarised(view: View) -> Summarised:
    newest = await view.source.newest(view.tokens)
    if total(newest) <= view.tokens and all(message.chunk is None for message in newest):
        return Summarised(newest, 0, "", view.tokens, view.tokens - total(newest))
    summary = await view.source.summary(newest)
    text = fitted_summary(summary.parts, summary_limit(view.policy, view.tokens), view.count)
    left = view.tokens - summary_cost(text, view.count)
    uncovered = next((i for i, message in enumerate(newest) if message.chunk not in summary.covered), len(newest))
    return Summarised(newest, uncovered, text, left, -1 if summary.lacking else left - total(newest[uncovered:]))


async def summary(view: View) -> Memory:
    """Shows a running summary, plus whatever it does not cover yet."""
    read = await read_summarised(view)
    if total(read.newest) <= view.tokens:  # The limit may have been raised.
        return Memory(read.newest, spare=read.spare)
    recent = newest_that_fit(read.newest[read.uncovered :], read.left, view.count, view.tokens)
    return Memory(recent, read.summary, spare=read.spare)


async def summary_buffer(view: View) -> Memory:
    """Shows the newest messages word for word, and a summary of all before them."""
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
