"""An automatic answer that waits for staff."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from bot.domain.turns import SourceKind

DRAFT = "draft"  # This is its kind in the outbox, and its model call's purpose in `usage`.
DRAFT_DAYS = 7
Choice = Literal["posted", "edited", "discarded"]
Cause = Literal["erased", "answered", "overruled", "untrusted", "unreadable", "expired", "failed"]


class DraftTexts(NamedTuple):
    stored: str = ""  # The log gets this, which has no links.
    shown: str = ""
    prompt: str = ""


class Draft(NamedTuple):
    id: str
    server: str
    session: str
    question_id: str
    created: float
    state: Literal["waiting"] | Choice | Cause = "waiting"
    member: str = ""
    sources: Sequence[tuple[SourceKind, int]] = ()
    texts: DraftTexts = DraftTexts()

    def source_ids(self, kind: SourceKind | None = None) -> list[int]:
        return list(dict.fromkeys(number for one, number in self.sources if kind in (None, one)))
