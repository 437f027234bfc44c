"""A piece of a page begins with a line of the page's title and its headings, so that a search sees them."""

from collections.abc import Sequence
from typing import NamedTuple

STEP = " › "
_NAME, _HEADINGS = 120, 3  # The line has the innermost headings, and so many characters of each.


class PieceText(NamedTuple):
    title: str
    headings: str
    body: str


def piece_text(title: str, headings: Sequence[str], body: str) -> str:
    title, *names = (" ".join(name.replace(STEP.strip(), ">").split())[:_NAME].strip() for name in (title, *headings))
    return f"{STEP.join([title or 'Untitled', *filter(None, names[-_HEADINGS:])])}\n{body}"


def read_piece(text: str) -> PieceText:
    first, _, body = text.partition("\n")
    title, _, headings = first.partition(STEP)
    return PieceText(title, headings, body)
