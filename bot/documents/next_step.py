"""Suggests what an admin could set up next: documents, and then review in a help channel."""

from bot.core import Core
from bot.domain.commands import to_paste
from bot.domain.places import Place

_DOCUMENTS = "Next, I can answer from your documentation too. An admin types this, with its address:"
_REVIEW = "Next, I can draft answers in a help channel, for staff to review. An admin types this in the help channel:"
_STAFF_CHANNEL = " (name the private channel for the drafts, which I must be able to write in)"


async def next_step(core: Core, place: Place) -> list[str]:
    """Returns the lines that end a notice. They name no step that has been taken."""
    if place.is_dm or place.kind.local:
        return []
    if not await core.store.documents.sources(place.server):
        return [_DOCUMENTS, "- " + to_paste(place, "/knowledge add text:https://docs.example.org/")]
    policy = await core.policy_at(Place(place.server))
    if policy.auto_answer or await core.store.settings.values(place.server, "auto-answer"):
        return []
    lines = [_REVIEW]
    if policy.listen != "all" and not await core.store.backfills.learned(place.server):
        lines.append("- " + to_paste(place, "/memory learn"))
    if not policy.staff_channel:
        lines.append("- " + to_paste(place, "/memory set setting:staff-channel value:#staff") + _STAFF_CHANNEL)
    return [*lines, "- " + to_paste(place, "/memory set setting:auto-answer value:review scope:channel")]
