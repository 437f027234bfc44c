"""Finds the page of documentation that an address names, and its pieces."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile
from typing import NamedTuple
from urllib.parse import quote, unquote

from bot.concurrency.threads import off_loop
from bot.domain.audience import Reach
from bot.domain.messages import Message
from bot.domain.text.terms import terms
from storage.store import Store

_ADDRESS = re.compile(r"https?://[^\s<>|\"`\]。，？！]+", re.IGNORECASE)
_ADDRESSES = 3  # One question may point at so many pages.
_READ = 4000  # Addresses and words are looked for in so many characters of a question.
_ALL = 100_000  # No page has so many pieces.
_WEIGHED = 120  # So many pieces of a page are compared with a question.


class LinkedPage(NamedTuple):
    session: str
    anchor: str


async def linked_pages(store: Store, reach: Reach, text: str) -> list[LinkedPage]:
    found = list[LinkedPage]()
    for match in islice(_ADDRESS.finditer(text[:_READ]), _ADDRESSES if reach.documents else 0):
        address, _, anchor = match[0].rstrip(".,;:!?)'*_").partition("#")
        sessions = await store.documents.at(reach.documents, list(dict.fromkeys(_spellings(address))))
        found += [LinkedPage(session, unquote(anchor)) for session in sessions[:1]]
    return found


def _spellings(address: str) -> Iterator[str]:
    """A browser or a site's search may have added a query, escaped a letter, or dropped the file's ending."""
    for spelling in (address, address.partition("?")[0]):
        for one in (spelling, unquote(spelling), quote(spelling, safe="%/:?&=+,;@!$~")):
            yield from (one, one.removesuffix(".html"), f"{one.rstrip('/')}.html")


async def piece_ids(store: Store, session: str) -> list[int]:
    """Returns them in the page's order. The caller checks the reach."""
    return await store.history.beside(session, (-math.inf, 0), _ALL)


async def section_start(store: Store, page: LinkedPage) -> Message | None:
    """Returns the first piece that the link's anchor leads to."""
    known = (await store.documents.pages([page.session])).get(page.session) if page.anchor else None
    names = [name for name, anchor in known.anchors.items() if anchor == page.anchor] if known else []
    held = [one for name in names[:_WEIGHED] if (one := await store.history.find(page.session, name))]
    return min(held, key=lambda one: (one.position, one.id), default=None)


def first_around(pieces: Sequence[Message], meant: Message, tokens: int) -> int:
    """Returns the id to read from, so that a third of `tokens` comes before `meant`, or more near the page's end."""
    before = list(takewhile(lambda one: one.id != meant.id, pieces))
    after = sum(one.tokens for one in pieces[len(before) :])
    room = tokens * 4 // 5 - min(after, max(tokens // 2, meant.tokens))  # Headings take the rest.
    fitting = [one for one in reversed(before) if (room := room - one.tokens) >= 0]
    return (fitting[-1] if fitting else meant).id


async def pieces_for(store: Store, reach: Reach, page: LinkedPage, question: str) -> list[Message]:
    """The linked section comes first, then the pieces with the question's rarest words, then the rest in order."""
    ids, start = await piece_ids(store, page.session), await section_start(store, page)
    first = ids.index(start.id) if start and start.id in ids else 0
    order = {number: at for at, number in enumerate([*ids[first:], *ids[:first]][:_WEIGHED])}
    pieces = sorted(await store.search.in_reach(list(order), reach), key=lambda one: order[one.id])
    heading = start.text.partition("\n")[0] if start else None
    words = set(terms(_ADDRESS.sub(" ", question[:_READ])))
    worth = await off_loop(sum(len(one.text) for one in pieces), _worth, pieces, words)
    return sorted(pieces, key=lambda one: (one.text.partition("\n")[0] != heading, -worth[one.id]))


def _worth(pieces: Sequence[Message], words: set[str]) -> dict[int, float]:
    held = {one.id: words.intersection(terms(one.text)) for one in pieces}
    holders = Counter(word for found in held.values() for word in found)
    return {number: sum(1 / holders[word] for word in sorted(found)) for number, found in held.items()}
