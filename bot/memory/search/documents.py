"""Ranks pieces of documentation, and weighs them against the chat's matches.

The network, the newest word and who answers whom mean nothing within a manual. So pieces go by BM25 and by meaning.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from bot.domain.messages import Message
from bot.domain.piece_text import STEP, PieceText, read_piece
from bot.domain.text.message_traits import ASKS, BY_BOT, SIZE_SHIFT
from bot.domain.text.terms import terms
from bot.memory.search.candidates import Candidates
from bot.memory.search.channel_index import Flags
from bot.memory.search.neighbourhoods import relative
from bot.memory.search.query import Query
from bot.memory.search.selection import HEADING_TOKENS
from bot.memory.search.shortlist import best_first
from bot.memory.search.topic import shares
from bot.memory.search.unrelated import Unrelated
from bot.memory.search.vectors import Scores

_READ, _READ_TOKENS = 80, 75  # So many pieces are read to count their words, or one for so many tokens of the limit.
_K1, _B = 1.2, 0.5  # These are BM25's.
_WORDS, _SHARP = 0.45, 12.0  # Keywords make this share of a match, and a whole match is worth these log odds.
_NAMED, _TOP = 0.15, 0.07  # A heading that is just what was asked adds this much, and so does opening a page.
_INTRODUCED, _INTRODUCES = 15, 0.3  # So many of the best pass this share on to the piece before them in their section.
_TO_SPARE = 3  # The pieces that are ranked would fill the token limit so many times.
_ALIKE = 0.8  # Versions of a piece share this much of their pairs of words.
_STRENGTH_WORDS, _WORDS_ALONE = 0.35, 0.8  # Words weigh so much in a strength beside meaning, and without it.
_PRIOR_RARITY = 2.0  # To hold all of a question says little if that is one common word.
_LEAST_STRENGTH = 0.2  # If the best piece is weaker, the question is not about the manual.
# Any manual holds these words in passing, so a question that has no others needs a strong match in meaning.
_EVERYDAY = frozenset(
    terms(
        "time day date week month year hour minute morning evening night today tomorrow weekend name age old new good "
        "bad best right wrong true real sure help work live like love want need know think mean feel look see try "
        "happen wait ready busy question problem idea thing people person anyone someone everyone anybody "
        "somebody anything something"
    )
)
_LEAST_IF_EVERYDAY = 0.5
_LEAD, _BY_CHANCE = 14.0, 0.3  # A lead in strength over the chat, and over a match by chance, gives these log odds.
_ABOUT_CHAT = 2.5  # Naming a member, naming a period and asking what was said each take away these log odds.
_TALK = frozenset(terms("say mention discuss talk decide agree chat conversation"))
_LEAST_SHARE = 0.05  # With a lower chance that a page holds the answer, none is shown.
# A piece needs a share of the chance that no page holds the answer. It falls between these strengths of the best piece.
_WEAK_TO_FAIR, _DOUBT = (0.3, 0.4), (0.1, 0.03)
_PIECE_COST = 170  # These tokens are added to a piece's own, as a short one seldom holds a whole answer.
_LISTED = 0.01  # A search lists the pieces that have this share of the best one's chance, or all of its words.
_HOPELESS = 0.004  # A piece is left out if even a whole token limit of such pieces would have a lower chance.


@dataclass(slots=True)
class Found:
    """Holds what a ranking knows of the chat or of the documents, once their candidates are gone."""

    strength: float = 0  # It tells how well the best one matches, on a scale that chat and documents share.
    likely: list[int] = field(default_factory=list)  # These pieces are worth reading.
    chances: Mapping[int, float] = field(default_factory=dict)  # The chat's messages have these, by id.
    nearness: Mapping[int, float] = field(default_factory=dict)  # Pieces that have a vector have this, by id.
    before: Mapping[int, int] = field(default_factory=dict)  # The best pieces have the id of the one before them.
    rarity: Mapping[str, float] = field(default_factory=dict)
    names_member: bool = False


def matches(candidates: Candidates, holds: Flags, text: str, unrelated: Unrelated | None, alone: float) -> Scores:
    """Meaning is weighed against unrelated texts, since a manual is all on one topic. Words `alone` weigh so much."""
    rarity = np.array([term.rarity for term in candidates.terms])
    scores = alone * (words := np.einsum("t,tn->n", rarity / (rarity.sum() + _PRIOR_RARITY), holds))
    if (meaning := candidates.meaning) and unrelated and unrelated.english.shape[1] == len(meaning.question):
        near = unrelated.similarity(meaning.cosines, meaning.question, text)
        scores = np.where(meaning.embedded, _STRENGTH_WORDS * words + (1 - _STRENGTH_WORDS) * near, scores)
    return np.asarray(scores)


def strength(candidates: Candidates, text: str, unrelated: Unrelated | None) -> float:
    scores = matches(candidates, candidates.holds | candidates.wrote, text, unrelated, _WORDS_ALONE)
    # Each time that the bot is asked, the chat gains a perfect match that tells nothing.
    repeats = (candidates.traits & ASKS > 0) & (candidates.traits >> SIZE_SHIFT <= candidates.holds.sum(axis=0) + 1)
    return float(scores[(candidates.traits & BY_BOT == 0) & ~repeats].max(initial=0))


def note_chat(candidates: Candidates, chat: Found, query: Query, unrelated: Unrelated | None) -> None:
    chat.strength = strength(candidates, query.text, unrelated)
    chat.names_member = any(term.is_name for term in candidates.terms)


def shortlisted(candidates: Candidates, found: Found, tokens: int) -> list[int]:
    """Returns the ids of the pieces that are worth reading, and notes in `found` what their text cannot tell."""
    found.rarity = {term.text: term.rarity for term in candidates.terms}
    near, sizes = np.maximum(candidates.similarity, 0), candidates.traits >> SIZE_SHIFT
    words = np.einsum("t,tn->n", np.array([*found.rarity.values()]), candidates.holds) / (1 + sizes / 300)
    scores = np.where(candidates.wanted, _WORDS * relative(words) + (1 - _WORDS) * relative(near), 0)
    rows = best_first(scores + _TOP * candidates.opens, scores > 0, max(_READ, tokens // _READ_TOKENS))
    later = rows[:_INTRODUCED][~candidates.apart[rows[:_INTRODUCED]]]
    found.before = dict(zip(candidates.ids[later].tolist(), candidates.ids[later - 1].tolist(), strict=True))
    rows = np.array([*dict.fromkeys([*rows.tolist(), *(later - 1).tolist()])], np.intp)
    if candidates.meaning:
        embedded = rows[candidates.meaning.embedded[rows]]
        found.nearness = dict(zip(candidates.ids[embedded].tolist(), near[embedded].tolist(), strict=True))
    return list(candidates.ids[rows].tolist())


def chances(pieces: Sequence[Message], found: Found, tokens: int, *, meaning_only: bool) -> dict[Message, float]:
    """Gives the best pieces their chance of holding the answer, if a page does. Of near copies, one is left."""
    if not pieces:
        return {}
    texts = [read_piece(one.text) for one in pieces]
    parts = [(terms(f"{title} {headings}"), terms(body)) for title, headings, body in texts]
    words = relative(_bm25(parts, found.rarity))
    near = relative(np.array([found.nearness.get(one.id, 0) for one in pieces]))
    near = np.where([one.id in found.nearness for one in pieces], near, words)
    match = near if meaning_only else _WORDS * words + (1 - _WORDS) * near
    match = match + np.array([_NAMED * _named(text, found.rarity) + _TOP * (not text.headings) for text in texts])
    odds, kept = shares(_SHARP * match), dict[int, float]()
    place, own = {one.id: at for at, one in enumerate(pieces)}, odds.copy()
    for later, earlier in ((place.get(one), place.get(other)) for one, other in found.before.items()):
        # A table or a block of code is explained by the text before it.
        if later is not None and earlier is not None and texts[later].headings == texts[earlier].headings:
            odds[earlier] += _INTRODUCES * own[later]
    pairs, asked, rest = dict[int, set[tuple[str, str]]](), dict[int, set[str]](), float(odds.sum())
    for at in np.argsort(-odds, kind="stable").tolist():
        if sum(pieces[old].tokens for old in kept) > _TO_SPARE * tokens:
            break
        heading, body = parts[at]
        pairs[at], asked[at] = set(pairwise([*heading[-1:], *body])), found.rarity.keys() & {*heading, *body}
        twin = next((old for old in kept if asked[at] <= asked[old] and _alike(pairs[at], pairs[old])), None)
        rest -= float(odds[at])
        if twin is None:
            kept[at] = float(odds[at])
        elif asked[at] == asked[twin] and pieces[at].time > pieces[twin].time and texts[at][:2] == texts[twin][:2]:
            kept[at] = kept.pop(twin)  # The newer version of a page takes the older one's place.
    total = sum(kept.values()) + rest
    return {pieces[at]: chance / total for at, chance in kept.items()}


def together(
    messages: Sequence[Message], chat: Found, pieces: Mapping[Message, float], pages: Found, query: Query, tokens: int
) -> list[Message]:
    """Orders both by their chance for each token."""
    in_passing = pages.rarity.keys() <= _EVERYDAY and (not pages.nearness or pages.strength < _LEAST_IF_EVERYDAY)
    if in_passing or not (share := share_of_pages(chat, pages, query)):
        return list(messages)
    # Without meaning, a weak match may only be worded differently.
    doubt = float(np.interp(pages.strength, _WEAK_TO_FAIR, _DOUBT)) if pages.nearness else min(_DOUBT)
    likely = {one: share * chance for one, chance in pieces.items() if share * chance >= doubt * (1 - share)}
    worth = {one: chance / (one.tokens + _PIECE_COST) for one, chance in likely.items()}
    worth = {one: value for one, value in worth.items() if value > _HOPELESS / max(tokens, 1)}
    best = 0.0
    for one in reversed(messages):  # The chat keeps its order, in which a question comes before its answer.
        best = max(best, (1 - share) * chat.chances.get(one.id, 0) / (one.tokens + HEADING_TOKENS))
        worth[one] = best
    return sorted([*messages, *(one for one in pieces if one in worth)], key=lambda one: -worth[one])


def listed_together(
    messages: Sequence[Message], chat: Found, pieces: Mapping[Message, float], pages: Found, query: Query
) -> list[Message]:
    """Orders the results of a search, where each takes one line, and so only its place in its own list counts."""
    share, best = share_of_pages(chat, pages, query), max(pieces.values())
    words = pages.rarity.keys()
    listed = (one for one in pieces if pieces[one] >= _LISTED * best or (words and words <= set(terms(one.text))))
    fair = sorted(listed if share else (), key=lambda one: -pieces[one])
    sides = (messages, 1 - share), (fair, share)
    worth = {one: weight / place for side, weight in sides for place, one in enumerate(side, 1)}
    return sorted(worth, key=lambda one: -worth[one])


def share_of_pages(chat: Found, pages: Found, query: Query) -> float:
    """Returns the chance that a page holds the answer, and not the chat."""
    if not pages.likely or pages.strength < _LEAST_STRENGTH:
        return 0
    signs = chat.names_member + bool(query.periods) + (not _TALK.isdisjoint(terms(query.text)))
    share = 1 / (1 + math.exp(_ABOUT_CHAT * signs - _LEAD * (pages.strength - max(chat.strength, _BY_CHANCE))))
    return share if share >= _LEAST_SHARE else 0


def _alike(one: set[tuple[str, str]], other: set[tuple[str, str]]) -> bool:
    least = _ALIKE * max(len(one), len(other), 1)
    return min(len(one), len(other)) >= least and len(one & other) >= least


def _named(text: PieceText, rarity: Mapping[str, float]) -> float:
    """Multiplies the share of the innermost heading that is in the question by the share of the question in it."""
    own = set(terms(text.headings.rpartition(STEP)[2] or text.title))
    shared = [worth for term, worth in rarity.items() if term in own]
    return len(shared) / max(len(own), 1) * sum(shared) / max(sum(rarity.values()), 1e-6)


def _bm25(parts: Sequence[tuple[list[str], list[str]]], rarity: Mapping[str, float]) -> Scores:
    asked = [list(filter(rarity.__contains__, heading + body)) for heading, body in parts]
    counts = np.array([list(map(held.count, rarity)) for held in asked], float)
    lengths = np.array([len(body) for _, body in parts])
    damping = _K1 * (1 - _B + _B * lengths / max(lengths.mean(), 1))
    return np.asarray(counts / (counts + damping[:, None]) @ np.array([*rarity.values()]))
