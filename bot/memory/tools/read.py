"""The tool `read` shows a period, the conversation around a source, or a page."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

from bot.domain.audience import ANY, Filter
from bot.domain.conversations import GAP, Conversation, Label, is_document, is_official
from bot.domain.errors import InputError
from bot.domain.messages import Message
from bot.domain.places import KNOWLEDGE
from bot.domain.text.strings import counted
from bot.domain.transcript import IN_ORDER, minute
from bot.memory import pages, pointers
from bot.memory.api import Reader
from bot.memory.prompt.excerpts import longest_quote
from bot.memory.tools.results import FIRST_LINE, Results
from bot.memory.tools.search import distinct

_SHORT_MESSAGE = 4  # tokens
_SHORTEST_PIECE = 10  # tokens
_FROM_PART = re.compile(r"(?P<name>\S+?),? (?:from part|from|part) (?P<part>[0-9]{1,6})", re.IGNORECASE)


async def read_messages(results: Results, only: Filter, tokens: int) -> str:
    """Reads from the period's start if it has one, or else the newest messages."""
    tokens -= results.count(gaps := await results.gaps_line(only, tokens))
    forward, limit = only.since > -math.inf, tokens // _SHORT_MESSAGE
    found = [await reader.read(only, limit, from_start=forward) for reader in results.readers]
    messages = sorted((one for part, _ in found for one in part), key=IN_ORDER, reverse=not forward)
    chosen, labels = await results.first_that_fit(messages, tokens, longest_quote(tokens - FIRST_LINE))
    talk = _talk(chosen)
    left_out = sum(total - len(part) for part, total in found) + len(distinct(messages)) - len(talk)
    first = f"{counted(len(talk), 'message')}; {left_out:,} left out."
    if talk and left_out:
        edge = minute(talk[-1].position, results.readers[0].timezone)
        first = f"{first[:-1]}, {'from' if forward else 'up to'} {edge}."
    return results.shown(first + gaps, chosen, labels)


async def read_source(results: Results, source: str, tokens: int) -> str:
    """Reads a whole thread, or else what was said around the same time. What is nearest is kept."""
    if page := await _read_page(results, source, tokens):
        return page
    reader, sessions, anchor = await _located(results, source)
    only = ANY
    if anchor is None:
        readers = [replace(reader, reach=replace(reader.reach, only_session=sessions[0]))]
        return await read_messages(replace(results, readers=readers), only, tokens)
    if is_official(anchor):
        chosen, labels = await results.first_that_fit([anchor], tokens, (tokens - FIRST_LINE) * 2 // 3)
        return results.shown("An official answer has no conversation around it.", chosen, labels)
    places = await reader.store.history.places([anchor.session])
    homes = await reader.store.history.places(places[anchor.session].homes(anchor.external_id))
    thread = next((place for place in homes.values() if place.parent and reader.reaches(place)), None)
    if not thread:
        only = Filter(since=anchor.position - GAP, until=anchor.position + 2 * GAP)
    there = replace(reader, reach=replace(reader.reach, only_session=thread.session if thread else anchor.session))
    limit = tokens // _SHORT_MESSAGE
    before, earlier = await there.read(replace(only, until=anchor.position), limit, from_start=False)
    after, later = await there.read(replace(only, since=anchor.position), limit, from_start=True)
    opening = (await reader.labels(after[-1:])).get(thread.session) if thread else None
    root = [opening.opening] if opening and opening.opening else []
    nearest = [one for level in zip_longest(after[::2], after[1::2], before) for one in level if one]
    wanted = distinct([anchor, *root, *nearest])
    chosen, labels = await results.first_that_fit(wanted, tokens, (tokens - FIRST_LINE) * 2 // 3)
    left_out = earlier + later - len(nearest) + len(wanted) - len(talk := _talk(chosen))
    what = "of that thread" if thread else "from around that time"
    return results.shown(f"{counted(len(talk), 'message')} {what}; {left_out:,} left out.", chosen, labels)


async def _read_page(results: Results, source: str, tokens: int) -> str | None:
    """Returns None if the source is no page. A long one is read from the top, or from the part that is meant."""
    name, part = (asked["name"], int(asked["part"])) if (asked := _FROM_PART.fullmatch(source)) else (source, 0)
    shown = _numbered(results, name)
    for reader in results.readers:
        if shown and is_document(shown.best) and reader.reaches(shown.label.place):
            return await _parts(results, reader, shown.best.session, shown.best, part, tokens)
        for page in await pages.linked_pages(reader.store, reader.reach, name):
            meant = await pages.section_start(reader.store, page)
            return await _parts(results, reader, page.session, meant, part, tokens)
    return None


async def _parts(results: Results, reader: Reader, session: str, meant: Message | None, part: int, tokens: int) -> str:
    """A part is a piece, so that its number does not depend on the room that a result has."""
    if not (ids := await pages.piece_ids(reader.store, session)) or part > len(ids):
        raise InputError(f"that page has {counted(len(ids), 'part')}" if ids else "that page has been removed")

    async def from_part(start: int) -> tuple[list[Message], dict[str, Label]]:
        pieces = await reader.messages(ids[start : start + tokens // _SHORTEST_PIECE + 1])
        return await results.first_that_fit(pieces, tokens, (tokens - FIRST_LINE) * 2 // 3)

    chosen, labels = await from_part(start := max(part - 1, 0))
    if not part and meant and meant.id in ids and all(one.id != meant.id for one in chosen):
        at, most = ids.index(meant.id), tokens // _SHORTEST_PIECE
        around = await reader.messages(ids[max(at - most, 0) : at + most])
        chosen, labels = await from_part(start := ids.index(pages.first_around(around, meant, tokens - FIRST_LINE)))
    read = {one.id for one in chosen if is_document(one)}
    end = max((at for at, number in enumerate(ids, 1) if number in read), default=start + 1)
    text = results.shown("", chosen, labels)
    if (start, end) == (0, len(ids)):
        return f"The whole page.{text}"
    numbers = [number for number, one in results.sources.numbered.items() if read <= {x.id for x in one.messages}]
    more = f' For more, read the source "{numbers[-1]} from {end % len(ids) + 1}".' if read and numbers else ""
    return f"Parts {start + 1} to {end} of {len(ids)}.{more}{text}"


def _numbered(results: Results, source: str) -> Conversation | None:
    number = source.strip("[]【】^# ")
    return results.sources.numbered.get(int(number)) if number.isdecimal() and len(number) < 10 else None


async def _located(results: Results, source: str) -> tuple[Reader, list[str], Message | None]:
    """Finds the message that a number or a link stands for, or the session of a link to a whole place."""
    shown = _numbered(results, source)
    for reader in results.readers:
        if shown and (found := await pointers.allowed(reader.store, reader.reach, [shown.best.id])):
            return reader, [], found[0]
        linked, _ = await pointers.linked(reader.store, reader.reach, reader.place, source)
        if found := await reader.confirmed(linked):
            return reader, [], found[0]
        if sessions := await pointers.linked_sessions(reader.store, reader.reach, reader.place, source):
            return reader, sessions, None
    raise InputError("source must be a source's number, or a link to a message or a page that can be read here")


def _talk(messages: Sequence[Message]) -> list[Message]:
    return [one for one in messages if KNOWLEDGE not in one.session]
