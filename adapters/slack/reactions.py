"""Tells which of Slack's reactions mean something to the core."""

from adapters.slack.blocks import Json
from bot.domain.messages import Reaction, ReactionKind

REACTION_EVENTS = ("reaction_added", "reaction_removed")
_KINDS: dict[str, ReactionKind] = {
    "white_check_mark": "solution", "+1": "up", "thumbsup": "up", "-1": "down", "thumbsdown": "down",
}  # fmt: skip


def reaction_kind(name: str) -> ReactionKind | None:
    """A name may end in a skin tone, as `+1::skin-tone-3` does."""
    return _KINDS.get(name.partition("::")[0])


def solution_marks(message: Json) -> list[Reaction]:
    marks = (one for one in message.get("reactions") or () if reaction_kind(one.get("name") or "") == "solution")
    return [Reaction("solution", user) for mark in marks for user in mark.get("users") or ()]
