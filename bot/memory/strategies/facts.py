"""Strategies that show facts about what the new message names."""

from bisect import bisect_right
from collections.abc import Callable, Sequence

from bot.domain.facts.fact import Fact
from bot.domain.transcript import heading_cost, total
from bot.memory.facts.supersede import by_subject
from bot.memory.prompt import budget
from bot.memory.strategies.view import Memory, View

_NEWEST = 4  # These messages hold the last exchange, and tell whom a follow-up is about.


async def graph(view: View) -> Memory:
    """Shows (subject, relation, object) facts about what the new message names."""
    return await select_facts(view, _triples)


async def select_facts(view: View, write: Callable[[Sequence[Fact], str], str]) -> Memory:
    """Shows the last exchange, and as many of the best facts as `write` can put in the rest of the limit."""
    newest = await view.source.newest(view.tokens, _NEWEST)
    recent = budget.last_exchange(newest, view.tokens // 2, view.count)
    facts = await view.source.facts(newest)
    room = view.tokens - total(recent) - heading_cost(budget.FACTS, view.count)
    sizes = range(1, len(facts) + 1)
    fits = bisect_right(sizes, room, key=lambda size: view.count(write(facts[:size], view.policy.timezone)))
    return Memory(recent=recent, facts=write(facts[:fits], view.policy.timezone), fact_sources=facts[:fits])


def _triples(facts: Sequence[Fact], timezone: str) -> str:
    return "\n".join(f"({fact.topic}, {fact.relation}, {fact.object}) {fact.footnote(timezone)}" for fact in facts)


async def entity(view: View) -> Memory:
    """Shows a profile of each person or thing that the new message names. A profile is a view of its facts."""
    return await select_facts(view, _profiles)


def _profiles(facts: Sequence[Fact], timezone: str) -> str:
    return "\n".join(
        f"- About {profile[0].subject}: " + "; ".join(f"{fact.claim} ({fact.footnote(timezone)})" for fact in profile)
        for profile in by_subject(facts)
    )
