"""Names and describes sources of documents, for the commands in chat and for the operator's."""

from collections.abc import Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

from bot.commands.addresses import comparable, unwrapped
from bot.domain.documents import Source
from bot.domain.errors import InputError
from bot.domain.text.strings import counted


def status(source: Source, timezone: str) -> str:
    """Says how many pages it has, and how far its reading is or when that ended."""
    parts = [counted(source.pages, "page")]
    if source.reading:
        parts.append("being read" + f" ({source.waiting:,} to go)" * bool(source.waiting))
    if source.read_at:
        parts.append(f"last read {datetime.fromtimestamp(source.read_at, ZoneInfo(timezone)):%Y-%m-%d %H:%M %Z}")
    if source.failed:
        parts.append(f"{source.failed:,} could not be read")
    return ", ".join(parts)


def public_address(source: Source) -> str:
    """A folder's path is the operator's business, so members know it only by where it is published."""
    return source.base if source.kind == "folder" else source.address


def at_address(sources: Sequence[Source], text: str) -> Source | None:
    """Finds a source by its address or its file's name. The exact spelling wins over one that only compares equal."""
    wanted = unwrapped(text)
    found = [one for one in sources if public_address(one) and public_address(one) in (text, wanted)]
    found = found or [one for one in sources if wanted and comparable(public_address(one)) == comparable(wanted)]
    if len(found) > 1:
        numbers = " and ".join(str(one.number) for one in found)
        raise InputError(f"sources {numbers} have that address, so name one by its number; nothing was changed")
    return found[0] if found else None
