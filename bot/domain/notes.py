"""Pinned notes: their ids, and how a prompt shows them."""

from collections.abc import Sequence

from bot.domain.errors import InputError
from bot.domain.messages import Count, Message
from bot.domain.staff_mark import MARK_TOKENS, is_marked
from bot.domain.transcript import heading_cost, line

NOTES = "[Pinned notes]"


def note_number(note: Message) -> str:
    """Returns what people call a note by. An imported one may have only its id."""
    kind, number, *_ = [*note.external_id.split(":"), ""]
    return number if kind == "note" and number else note.external_id


def note_id(number: int, unique: str, rank: str = "") -> str:
    """The id carries the number and the author's rank, so both survive an export and an import."""
    return ":".join(filter(None, ("note", str(number), unique, rank)))


def note_rank(note: Message) -> str:
    """Returns the author's rank when pinning the note: `admin`, `staff`, `member`, or "" if that was not recorded."""
    kind, *rest = note.external_id.split(":")
    return rest[2] if kind == "note" and len(rest) == 3 and rest[2] in ("admin", "staff", "member") else ""


def pinned_as_staff(note: Message) -> bool:
    return note_rank(note) in ("admin", "staff")


def notes_cost(notes: Sequence[Message], count: Count) -> int:
    """A note that has yet to get its mark is charged for it too."""
    marks = sum(pinned_as_staff(note) and not is_marked(note) for note in notes) * MARK_TOKENS
    return sum(note.tokens for note in notes) + marks + heading_cost(NOTES, count) if notes else 0


def notes_that_fit(notes: Sequence[Message], tokens: int, count: Count) -> list[Message]:
    """Leaves out members' notes before staff's, and the oldest first."""
    kept = sorted(notes, key=_by_staff)
    while kept and notes_cost(kept, count) > tokens:
        del kept[0]
    return kept


def notes_section(notes: Sequence[Message]) -> str:
    """Staff's notes come first, so nothing that a member wrote stands before one."""
    ordered = sorted(notes, key=lambda note: not _by_staff(note))
    return "\n".join([NOTES, *(line(note.speaker, note.text) for note in ordered)])


def _by_staff(note: Message) -> bool:
    return is_marked(note) or pinned_as_staff(note)


def check_room(notes: Sequence[Message], limit: int, count: Count) -> None:
    if (size := notes_cost(notes, count)) > limit:
        raise InputError(
            f"notes may take {limit:,} tokens here, a quarter of the tokens setting, and with this one they would "
            f"take {size:,}; shorten it, remove one with /memory forget, or ask an admin to raise the limit"
        )
