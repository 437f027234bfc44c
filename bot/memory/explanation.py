"""Tells what a stored reply was based on, as far as a reader may see that."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bot.domain.places import Place
from bot.domain.turns import Trace
from bot.memory.api import Reader
from bot.memory.reach import within
from storage.tables.rows import LEFT_OUT


@dataclass(frozen=True, slots=True)
class Explanation:
    trace: Trace  # It lacks the sources that are out of reach, and a prompt that holds any.
    places: dict[str, Place]
    withheld: int  # So many sources were left out.


async def last_reply(reader: Reader, sessions: Sequence[str]) -> Trace | None:
    trace = await reader.store.reply_sources.last(sessions, reader.reach.only_author) if reader.reach.pools else None
    if trace and await reader.doubted([trace.reply.id, *(one.id for of in trace.sources.values() for one in of)]):
        # Some of it may now be erased.
        return await reader.store.reply_sources.last(sessions, reader.reach.only_author)
    return trace


async def explain(reader: Reader, trace: Trace) -> Explanation:
    sessions = {trace.reply.session, *(m.session for messages in trace.sources.values() for m in messages)}
    places, sources = await reader.store.history.places(list(sessions)), {}
    for kind, messages in trace.sources.items():
        in_reach = [m for m in messages if kind in ("note", "quoted") or within(reader.reach, places[m.session])]
        sources[kind] = await reader.confirmed(await reader.allowed(in_reach), 0)
    given, shown = ({m.id for kind in of if kind != "batch" for m in of[kind]} for of in (trace.sources, sources))
    withheld = len(given - shown)
    hidden = trace.summarised and (
        reader.reach.only_author or not await reader.has_confirmed_summary(trace.reply.session)
    )
    if reader.reach.ignored:  # The prompt has the question, and may have their words in a summary or a forward.
        abridged = any(LEFT_OUT in one.text for of in sources.values() for one in of)
        hidden = hidden or trace.summarised or abridged or not await reader.allowed([trace.reply])
    prompt = None if withheld or hidden else trace.prompt
    return Explanation(replace(trace, sources=sources, prompt=prompt), places, withheld)
