"""Suggests what an admin could set up next: documents, and then review in a help channel."""

from bot.core import Core
from bot.domain.places import Place

DOCUMENTS = "Next, an admin can have me answer from your documentation too: `/knowledge add https://docs.example.org/`."
_REVIEW = "Next, I can draft answers in a help channel for staff to review. An admin types this there:"


async def next_step(core: Core, place: Place) -> list[str]:
    """Returns the lines that end a notice. They name no step that has been taken."""
    if place.is_dm or place.kind.local:
        return []
    if not await core.store.documents.sources(place.server):
        return [DOCUMENTS]
    policy = await core.policy_at(Place(place.server))
    if policy.auto_answer or await core.store.settings.values(place.server, "auto-answer"):
        return []
    commands = ["learn"] * (policy.listen != "all" and not await core.store.backfills.learned(place.server))
    commands += ["set staff-channel #staff"] * (not policy.staff_channel)
    return [_REVIEW, *(f"- `/memory {words}`" for words in [*commands, "set auto-answer review channel"])]
