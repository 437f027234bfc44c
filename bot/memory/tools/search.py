"""What the tool `search` finds, and in which order."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import filterfalse, takewhile, zip_longest
from typing import NamedTuple

from bot.concurrency.threads import off_loop
from bot.domain import limits
from bot.domain.audience import ANY, Filter
from bot.domain.conversations import is_document, is_official, is_source
from bot.domain.errors import InputError
from bot.domain.messages import Count, Message
from bot.domain.official_answers import ANSWER
from bot.domain.places import KNOWLEDGE
from bot.domain.text.terms import terms
from bot.domain.transcript import identity
from bot.memory.api import Reader
from bot.memory.listing import find_matches
from bot.memory.official import corrected
from bot.memory.prompt.budget import shortened
from bot.memory.prompt.excerpts import excerpted
from bot.memory.sources import Sources

_ORDERS = {
    "best": ("best", "relevance", "relevant"),
    "newest": ("newest", "latest", "recent", "desc"),
    "oldest": ("oldest", "earliest", "asc"),
}
_SHORT_MATCH, _SHORT_PIECE = 12, 100  # tokens
_SHORT_PAIR = 30  # tokens, with its heading
_PIECES_BESIDE_TIMES = 3  # In an order by time, at most so many pieces of pages follow the messages.
_FEW_BESIDE_EXACT, _FEW_ALONE = 3, 6  # So many loose matches are given on their rank alone.


class Found(NamedTuple):
    matches: list[Message]
    holding: Collection[object]  # Each message with all the words has its `identity` here.
    pages: Sequence[Collection[int]]  # Each page with all the words has the ids of those pieces here.
    repeats: bool  # True if matches were left out because the turn has been shown them.
    cut: bool  # True if loose matches were left out because they are weak.
    shown_end: Message | None  # The first message with all the words, in an order by time, if it was shown already.


def read_order(written: str) -> str:
    if not (order := next((name for name, words in _ORDERS.items() if written.lower() in words), None)):
        raise InputError("order must be best, newest or oldest")
    return order


async def search(
    readers: Sequence[Reader], sources: Sources, query: str, only: Filter, order: str, tokens: int, count: Count
) -> Found:
    """Official answers lead, then notes, what has all the words, and the best others, each in `order`.

    In an order by time, a few pieces of pages come last, since a whole manual may bear today's date.
    """
    question, oldest = sources.question._replace(text=query, reply_to=None), order == "oldest"
    shown = {(identity(one.quoted), one.quoted.text): one.quoted.tokens for one in sources.shown if one.quoted}
    depth = tokens + sum(shown.values())  # The ranking may begin with all that was shown.
    exact, ranked, unranked = dict[object, int](), list[list[Message]](), list[list[Message]]()
    pages = list[list[int]]()
    for reader in readers:
        holding = await _holding(reader, question, only, from_start=oldest)
        exact.update(holding.items())
        pages += (held := await _pages_holding(reader, question, only))
        firsts = [ids[0] for ids in held[: depth // _SHORT_PIECE + 1]]
        unranked.append(await reader.messages([*list(holding.values())[: depth // _SHORT_MATCH], *firsts]))
        if not (terms(query) or (only == ANY and order == "best")):
            ids = await reader.store.history.newest_in(reader.reach, only, depth // _SHORT_MATCH, oldest)
            ranked.append(await reader.messages(ids))
        elif order == "best" or not reader.reach.documents:
            ranked.append(await _recalled(reader, question, depth, only))
        else:
            ranked.append(await _recalled(reader.without_documents(), question, depth, only))
            ranked.append(list(filter(is_document, await _recalled(reader.in_documents(), question, depth, only))))
    exact_pieces = {number for ids in pages for number in ids}
    found = [one for part in (ranked, unranked) for level in zip_longest(*part) for one in level if one]
    found = [one for one in distinct(found) if identity(one) != identity(question)]
    for reader in readers:
        found = await corrected(reader, found, question, only)
    official = {one.id: at for at, one in enumerate(takewhile(is_official, found))}

    def is_new(message: Message) -> bool:
        return (identity(message), message.text) not in shown

    def is_exact(message: Message) -> bool:
        return message.id in exact_pieces or (identity(message) in exact and is_source(message))

    pieces = list[Message]()
    if order != "best":
        pieces = sorted(filter(is_document, found), key=lambda one: not is_exact(one))[:_PIECES_BESIDE_TIMES]
        found = list(filterfalse(is_document, found))

    # The cut goes by rank, so it comes before the sorting by time.
    loose = [one for one in found if not _is_pinned(one) and identity(one) not in exact and is_new(one)]
    loose = [one for one in loose if one.id not in exact_pieces]
    weak = await off_loop(sum(len(one.text) for one in loose), _weak, loose, query, any(map(is_exact, found)))
    found = [one for one in found if one.id not in weak]
    if order != "best":
        found.sort(key=lambda one: (one.position, one.id), reverse=not oldest)
    found.sort(key=lambda one: (official.get(one.id, len(official)), one.role != "note", not is_exact(one)))
    copies: dict[tuple[str, str, str], Message] = {}
    for message in filter(is_new, [*found, *pieces]):
        copies.setdefault((message.session, message.author_id, message.text), message)
    # Of a long message that was shown in part, another passage is new.
    quotes = await excerpted([one for one in copies.values() if one.id not in official], question, tokens, count)
    quotes[:0] = filter(None, (_nearly_whole(one, tokens, count) for one in copies.values() if one.id in official))
    end = next((one for one in found if is_exact(one) and one.id not in official), None) if order != "best" else None
    repeats, shown_end = not all(map(is_new, [*found, *pieces, *quotes])), end if end and not is_new(end) else None
    return Found(list(filter(is_new, quotes)), exact.keys(), pages, repeats, bool(weak), shown_end)


async def _recalled(reader: Reader, question: Message, tokens: int, only: Filter) -> list[Message]:
    """Returns more matches than fit `tokens`, best first. Without a filter they are ranked as for a prompt."""
    if only == ANY:
        found = await reader.notes(question, reader.reach.pools)
        ranked = await reader.recall.rank(question, reader.reach, (), tokens=tokens, timezone=reader.timezone)
        found += await reader.confirmed(ranked)
    else:
        matches = await find_matches(reader, question, tokens // _SHORT_PAIR + 1, only)
        found = [one.message for match in matches for one in (match, match.answer) if one]
    return [one for one in found if reader.reach.only_session in ("", one.session) or KNOWLEDGE in one.session]


async def _holding(
    reader: Reader, question: Message, only: Filter, *, from_start: bool
) -> dict[tuple[str, float, str], int]:
    """Lists the ids of what holds all the question's words, by `identity`, to just past `LOOKUP_COUNT`."""
    words, most = _words(question), limits.LOOKUP_COUNT + 1
    reach = replace(reader.reach, knowledge=())  # Knowledge is no message of the chat.
    return await reader.store.search.holding(reach, words, only, question.id, most, from_start=from_start)


async def _pages_holding(reader: Reader, question: Message, only: Filter) -> list[list[int]]:
    """Lists, for each page, the pieces that hold all the question's words, to just past `LOOKUP_COUNT` pages."""
    words = _words(question)
    if not (words and reader.reach.documents and only.author_ids is None):
        return []
    return await reader.store.search.pages_holding(reader.reach, words, only, limits.LOOKUP_COUNT + 1)


def _words(question: Message) -> list[str]:
    return list(dict.fromkeys(terms(question.text, syllables=False)))


def _nearly_whole(row: Message, tokens: int, count: Count) -> Message | None:
    """An official answer that matches may take most of a result, and its question little."""
    return shortened(row, tokens * 3 // 5 if row.external_id == ANSWER else tokens // 6, count)


def _is_pinned(message: Message) -> bool:
    return message.role == "note" or is_official(message)


def _weak(best_first: Sequence[Message], query: str, beside_exact: bool) -> set[int]:
    """The first few may answer in other words. Others must hold most of the words, where no message has them all."""
    if not (words := set(terms(query, syllables=False))):
        return set()
    if beside_exact:
        return {one.id for one in best_first[_FEW_BESIDE_EXACT:]}
    return {one.id for one in best_first[_FEW_ALONE:] if len(words.intersection(terms(one.text))) <= len(words) / 2}


def distinct(messages: Sequence[Message]) -> list[Message]:
    first: dict[object, Message] = {}
    for message in messages:
        first.setdefault(identity(message), message)
    return list(first.values())
