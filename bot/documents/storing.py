"""Stores a page's pieces. One whose text is unchanged keeps its row, and so its vector."""

import asyncio
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from itertools import groupby

from bot.core import Core
from bot.documents.pieces import pieces
from bot.domain import limits
from bot.domain.documents import AUTHOR, Allowance, Document, Page, Source, digest
from bot.domain.messages import Count, Message, Said
from bot.domain.places import Place
from bot.domain.text.secrets import masked
from bot.domain.text.strings import storable
from bot.domain.transcript import line
from bot.forgetting.erase import erase_pieces

_SLICE = 25  # A transaction stores only so many pieces, since a reply's own writes wait for it.
_STEP, _SMALLEST_STEP = 0.01, 1e-5  # Positions are times, which a float holds to a millionth of a second.


@dataclass(frozen=True, slots=True)
class Cut:
    title: str
    anchors: dict[str, str]  # The keys are the pieces' texts, in order.
    text_hash: str  # It is empty if there is no text.
    paragraphs: Sequence[str]  # These are hashes, and only an unmarked page has any.


def cut(document: Document, repeated: frozenset[str]) -> Cut:
    """Where a theme marks no main element, its menus and footer are the paragraphs that are `repeated`."""
    kept = list[str]()
    if document.unmarked:
        sections = []
        for section in document.sections:
            hashes = {part: digest(part.strip())[:10] for part in _paragraphs(section.text)}
            own = [part for part in _paragraphs(section.text) if "```" in part or hashes[part] not in repeated]
            kept += [hashes[part] for part in own if "```" not in part]
            sections.append(replace(section, text="\n\n".join(own)))
        document = replace(document, sections=[section for section in sections if section.text])
    anchors = {storable(masked(piece.text)): storable(piece.anchor) for piece in pieces(document)}
    text_hash = digest("\0".join(anchors)) if anchors else ""
    return Cut(storable(masked(document.title)), anchors, text_hash, sorted({*kept}))


def _paragraphs(text: str) -> list[str]:
    """A block of code stays whole, although it may have empty lines."""
    found, in_code = list[list[str]](), False
    for part in text.split("\n\n"):
        if not in_code:
            found.append([])
        found[-1].append(part)
        in_code ^= part.count("```") % 2 == 1
    return ["\n\n".join(parts) for parts in found]


async def allowance(core: Core, server: str, member: str = "") -> Allowance:
    if Place(server).is_own_server or await core.meter.strangers.include(server, member):
        reading = limits.STRANGER_BYTES, limits.STRANGER_SECONDS
        return Allowance(limits.STRANGER_SOURCES, limits.STRANGER_PAGES, limits.STRANGER_PIECES, *reading)
    reading = limits.SOURCE_BYTES, limits.SOURCE_SECONDS
    return Allowance(limits.SERVER_SOURCES, limits.SERVER_PAGES, limits.SERVER_PIECES, *reading)


async def store_page(
    core: Core, source: Source, name: str, new: Cut, old: Sequence[Message], link: str, written: float,
    allowed: Allowance,
) -> None:  # fmt: skip
    """The old pieces go first, so that no prompt has both. Raises InputError if the server has no room."""
    table, texts, now = core.store.document_readings, list(new.anchors), core.clock()
    if len(texts) > len(old):
        await table.check_room(source.server, len(texts) - len(old), allowed)
    time = written if 0 < written <= now else now
    kept, added, count = await asyncio.to_thread(_plan, texts, old, time, core.count)
    await erase_pieces(core, source.server, sorted({one.id for one in old} - {one.id for one in kept}))
    ids = {one.text: one.external_id for one in kept} | {text: said.id for text, (said, _) in added.items()}
    page = Page(new.title, link, {ids[text]: anchor for text, anchor in new.anchors.items()})
    await table.describe(source, name, page, new.text_hash)
    rows = list(added.values())
    for at in range(0, len(rows), _SLICE):
        await core.requests.give_way()
        await table.add_pieces(source, name, rows[at : at + _SLICE], count, now + 1)


def _plan(
    texts: Sequence[str], old: Sequence[Message], time: float, count: Count
) -> tuple[list[Message], dict[str, tuple[Said, float]], Count]:
    """Returns the rows that stay, the new pieces by text, and a `count` that spares the writer its work."""
    blocks = SequenceMatcher(None, [one.text for one in old], texts, autojunk=False).get_matching_blocks()
    kept = {new + step: old[at + step] for at, new, size in blocks for step in range(size)}
    positions = dict[int, float]()
    for stays, group in groupby(range(len(texts)), kept.__contains__):
        if stays:
            continue
        run = list(group)
        before, after = kept.get(run[0] - 1), kept.get(run[-1] + 1)
        step = (after.position - before.position) / (len(run) + 1) if before and after else _STEP
        if step < _SMALLEST_STEP:
            return _plan(texts, [], time, count)
        start = before.position if before else (after.position if after else time) - step * (len(run) + 1)
        positions |= {at: start + step * number for number, at in enumerate(run, 1)}
    # An id is never used twice, since an erased one has a tombstone.
    added = {texts[at]: (Said(secrets.token_hex(8), AUTHOR, texts[at], time), spot) for at, spot in positions.items()}
    tokens = {whole: count(whole) for whole in (line(AUTHOR.name, text) + "\n" for text in added)}
    return list(kept.values()), added, lambda text: tokens.get(text) or count(text)
