"""`facts`: the part of the knowledge graph that this place may recall."""

import asyncio
from collections.abc import Sequence

from bot.commands.invocation import Invocation
from bot.commands.spec import Command, Option
from bot.concurrency.tasks import report
from bot.domain.commands import Answer, File
from bot.domain.facts.fact import Fact
from bot.domain.places import Place
from bot.domain.text.strings import excerpt, plain
from bot.domain.transcript import day
from bot.memory.facts.supersede import by_subject
from bot.memory.listing import find_facts

_LISTED = 40
_FEWEST_DRAWN, _MOST_DRAWN = 4, 24  # Fewer read as well in a list, and more are too small in a chat window.


@Command("facts", "List the facts that I have collected", (Option("text", "A person or thing", required=False),))
async def facts(use: Invocation) -> Answer:
    """Facts such as who lives where are collected only under the graph and entity strategies."""
    store, name = use.core.store, use.text("text")
    found = await find_facts(await use.reader(), name, use.call.caller.id, _LISTED * 3)
    extracting = "facts" in use.core.derivations(use.policy)
    when = "soon after a conversation pauses" if extracting else "only while the strategy is `graph` or `entity`"
    how = f"I gather facts {when}."
    about = f" about {excerpt(name, 60)}" if name else ""
    if not found:
        return Answer(f"I found no facts{about} in the channels that I can use here. {how}")
    listed = found[:_LISTED]
    places = await store.history.places([fact.session for fact in listed])
    lines = [f"What I know{about}:"]
    for group in by_subject(listed):
        lines += [f"**{plain(group[0].subject)}**", *(_line(use, fact, places[fact.session]) for fact in group)]
    if len(found) > _LISTED:
        lines.append(f"These are the {_LISTED} {'closest' if name else 'newest; give a name to see others'}.")
    return Answer("\n".join(lines if extracting else [*lines, how]), files=await _picture(use, listed))


def _line(use: Invocation, fact: Fact, place: Place) -> str:
    date, link = day(fact.time, use.policy.timezone), use.core.link(place, fact.external_id)
    source = (f"[{date}]({link})" if link else date) + (f", said by {plain(fact.speaker)}" if fact.hearsay else "")
    return f"- {'superseded: ' if fact.superseded else ''}{plain(fact.claim)} ({source})"


async def _picture(use: Invocation, listed: Sequence[Fact]) -> tuple[File, ...]:
    current = [fact for fact in listed if not fact.superseded][:_MOST_DRAWN]
    if len(current) < _FEWEST_DRAWN:
        return ()
    edges = [(fact.subject, f"{fact.aspect} {fact.relation}".lstrip(), fact.object) for fact in current]
    try:
        picture = await asyncio.to_thread(use.core.draw_graph, edges)
    except Exception as error:  # The list says all that the picture would.
        report("Drawing the graph", error)
        return ()
    return (File("facts.png", picture),) if picture else ()
