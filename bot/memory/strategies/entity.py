"""`entity`: a profile of each person or thing that the new message names. A profile is a view of its facts."""

from collections.abc import Sequence

from bot.domain.facts.fact import Fact
from bot.memory.facts.supersede import by_subject
from bot.memory.strategies.graph import select_facts
from bot.memory.strategies.view import Memory, View


async def select(view: View) -> Memory:
    return await select_facts(view, _profiles)


def _profiles(facts: Sequence[Fact], timezone: str) -> str:
    return "\n".join(
        f"- About {profile[0].subject}: " + "; ".join(f"{fact.claim} ({fact.footnote(timezone)})" for fact in profile)
        for profile in by_subject(facts)
    )
