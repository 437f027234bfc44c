"""Cuts a page into the pieces that are stored, searched and quoted."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from bot.domain.documents import Document, Section
from bot.domain.piece_text import piece_text
from bot.domain.text.splitting import split

# Sizes are bytes of UTF-8. A token has about four in any script, and a change of model then moves no cut.
_SIZE, _TINY = 1000, 200


class Piece(NamedTuple):
    text: str
    anchor: str


def pieces(document: Document) -> list[Piece]:
    """Returns them in the page's order, each text once. Sections are cut apart, so that an edit changes few pieces."""
    found = dict[str, Piece]()
    for section in _joined(document.sections):
        for part in split(section.text, _SIZE, _size):
            text = piece_text(document.title, section.headings, part)
            found.setdefault(text, Piece(text, section.anchor))
    return list(found.values())


def _joined(sections: Sequence[Section]) -> Iterator[Section]:
    """A tiny section joins the one before it, unless it has an anchor of its own for a link to lead to."""
    held = None
    for section in sections:
        if section.text.strip() in ("", *section.headings[-1:]):
            continue
        text = "\n".join([*section.headings[-1:], section.text])
        if held and held.anchor == section.anchor and _size(text) <= min(_TINY, _SIZE - _size(held.text) - 2):
            held = replace(held, text=f"{held.text}\n\n{text}")
            continue
        if held:
            yield held
        held = section
    if held:
        yield held


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))
