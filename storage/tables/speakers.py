"""Gives each member of a server a name in prompts that nobody else there has: Mina, then Mina#2."""

import hashlib
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from bot.domain.messages import APP_MARK, Author
from bot.domain.text.strings import storable
from bot.domain.transcript import BOT_SPEAKER, speaker_name
from storage.engine.database import Tx
from storage.tables import text_slots


class Speaker(NamedTuple):
    label: str
    author_slot: int
    speaker_slot: int


def _hash(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=8).hexdigest()


def _likeness(name: str) -> str:
    return _hash(unicodedata.normalize("NFKC", name).casefold())


async def _label(tx: Tx, server: str, author: Author) -> tuple[str, int]:
    """Returns the label and its number among namesakes. The number 0 claims no name."""
    name = speaker_name(author.name)
    if author.is_self:
        return BOT_SPEAKER, 0
    if author.is_bot:
        return APP_MARK + name, 0
    reserved = int(name.casefold() == BOT_SPEAKER.casefold())
    if author.id == author.name == name and not reserved:  # An imported line with no id must not take a member's name.
        return name, 0
    sql = "SELECT author_id, number FROM speakers WHERE server = $1 AND likeness = $2"
    numbers = dict(await tx.rows(sql, server, _likeness(name)))
    number = numbers.get(author.id) or 1 + max([reserved, *numbers.values()])
    return (name if number == 1 else f"{name}#{number}"), number


async def label(tx: Tx, server: str, author: Author) -> str:
    """Labels somebody without storing their name."""
    return (await _label(tx, server, author))[0]


async def enrol(tx: Tx, server: str, author: Author) -> Speaker:
    author = Author(author.id, storable(author.name), author.is_bot, author.is_self)
    kind = 1 if author.is_self else 2 if author.is_bot else 0
    key = (server, author.id, _hash(f"{kind}{author.name}"))
    found = await tx.rows(
        "SELECT (SELECT body FROM texts WHERE id = speaker_slot), author_slot, speaker_slot FROM speakers "
        "WHERE server = $1 AND author_id = $2 AND name_hash = $3",
        *key,
    )
    if found:
        return Speaker(*found[0])
    name, number = await _label(tx, server, author)
    speaker = Speaker(name, await text_slots.put(tx, author.name), await text_slots.put(tx, name))
    likeness = "" if author.is_self else _likeness(APP_MARK * author.is_bot + speaker_name(author.name))
    await tx.run("INSERT INTO speakers VALUES ($1, $2, $3, $4, $5, $6, $7)", *key, likeness, number, *speaker[1:])
    return speaker


async def release(tx: Tx, server: str, author_ids: Iterable[str]) -> None:
    """Forgets the names of those of these people who have no message left."""
    gone = await tx.rows(
        "DELETE FROM speakers WHERE server = $1 AND author_id IN [$2] AND likeness <> '' AND NOT EXISTS "
        "(SELECT 1 FROM log WHERE log.server = $1 AND log.author_id = speakers.author_id AND role <> 'assistant' "
        "AND hidden = 0) RETURNING author_slot, speaker_slot",
        server,
        list(author_ids),
    )
    await text_slots.drop(tx, [slot for row in gone for slot in row])
