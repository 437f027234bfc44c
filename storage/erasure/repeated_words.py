"""Judges whether a reply that drew on what is being erased repeats it.

A shared word counts as repeated unless the reply could have had it from elsewhere. An everyday word may come from any
other messages of the server; any other word only from the reply's question, or from other messages in its prompt.
"""

import json
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Iterator, Sequence

from bot.domain import notices
from bot.domain.text.strings import distinct
from bot.domain.text.terms import terms
from storage.engine.database import Tx
from storage.erasure.common_words import is_everyday
from storage.erasure.numbers_in_text import codes
from storage.search import keywords
from storage.tables.rows import not_removed

_COMMON_FROM = 3  # A word that this many other messages hold is not rare.
_HOLDERS_READ = 40
_PHRASE = 3  # This many words in a row count as repeating a person, however common each is.
_MOST_LOOKUPS = 1_000  # Past this, reading the replies costs less than asking the index.


def _phrases(words: Sequence[str]) -> Iterator[tuple[str, ...]]:
    """This is a generator, since one call into C blocks all threads and a message may have 400,000 words."""
    return (phrase for phrase in zip(*(words[start:] for start in range(_PHRASE)), strict=False))


def _model_text(reply: str) -> str:
    """Removes the title and the mark that the bot adds, since they repeat nobody."""
    for title in notices.DIGEST_TITLES.values():
        reply = reply.removeprefix(title)
    before, _, last = reply.rpartition("\n")
    return before if last.startswith(notices.AUTOMATIC.partition(" from ")[0]) and last.endswith("._") else reply


class RepeatedWords:
    """`erased_ids` is all that is being erased, and the caller adds to it. `new_text` is what an edit leaves."""

    def __init__(self, server: str, erased_ids: Collection[int], new_text: str | None) -> None:
        self._server, self._erased_ids, self._new_text = server, erased_ids, new_text
        kept = terms(new_text or "")
        self._kept, self._kept_phrases = set(distinct(kept)), set(_phrases(kept))
        self._words: set[str] = set()
        self._phrases: set[tuple[str, ...]] = set()
        self._codes: set[str] = set()
        self._unscanned: list[str] = []  # These are searched for codes only if a reply drew on them.
        self._common_from: dict[tuple[str, str], int] = {}
        self._holders: dict[str, list[int]] = {}
        self._spans: dict[str, tuple[int, int]] = {}  # Each session has its first and last id.

    def add(self, text: str, by_bot: bool) -> None:
        text = _model_text(text) if by_bot else text
        words = terms(text)
        self._words.update(word for word in words if word not in self._kept)
        self._unscanned.append(text)
        if not by_bot:  # The bot's turns of phrase come back in replies that have nothing else in common.
            self._phrases.update(phrase for phrase in _phrases(words) if phrase not in self._kept_phrases)

    def _erased_codes(self) -> set[str]:
        if self._unscanned:
            self._codes.update(code for text in self._unscanned for code, _ in codes(text))
            self._codes.difference_update(code for code, _ in codes(self._new_text or ""))
            self._unscanned.clear()
        return self._codes

    async def suspects(self, tx: Tx, since: int, sessions: Collection[str] = ("",)) -> set[int] | None:
        """Finds every message after `since` that could repeat the erased text from a summary of these sessions.

        None if it is quicker not to ask.
        """
        lookups = len(self._words) * len(sessions) + len(self._phrases)
        if lookups > _MOST_LOOKUPS or lookups + sum(map(len, self._erased_codes())) > _MOST_LOOKUPS:
            return None
        found: set[int] = set()
        for word in self._words:
            until = max([await self._rare_until(tx, word, since, session) for session in sessions])
            if until > since:
                found.update(await keywords.holders_of_all(tx, self._server, (word,), since, until))
        for phrase in self._phrases:
            found.update(await keywords.holders_of_all(tx, self._server, phrase, since))
        for code in self._erased_codes():
            found |= await self._holders_of_code(tx, code, since)
        return found

    async def _holders_of_code(self, tx: Tx, code: str, since: int) -> set[int]:
        """Finds the messages that hold a code in one piece, or both a start and an end of it."""

        async def holding(pieces: Iterable[str]) -> set[int]:
            found: set[int] = set()
            for term in set(terms(" ".join(pieces))):
                found.update(await keywords.holders_of_all(tx, self._server, (term,), since))
            return found

        cuts = () if code.isalpha() else range(1, len(code))
        if split := await holding(code[at:] for at in cuts):
            split &= await holding(code[:at] for at in cuts)
        return split if self._words.issuperset(terms(code)) else split | await holding([code])

    async def repeats(self, tx: Tx, reply: int, since: int, summarised: str = "", via: Collection[int] = ()) -> bool:
        """`summarised` names the session, if the reply had it through a summary or its sources are unknown.

        `via` are the other replies that it had it through, if it was not given the message itself.
        """
        text = _model_text(await tx.value("SELECT text FROM messages WHERE id = $1", reply))
        words = terms(text)
        if not self._phrases.isdisjoint(_phrases(words)) or self._repeats_a_code(text, words):
            return True
        shared = self._words.intersection(words)
        for word in shared:
            if reply < await self._rare_until(tx, word, since):
                return True
        unusual = {word for word in shared if not is_everyday(word)}
        if unusual and via:
            quoted = await tx.rows("SELECT text FROM messages WHERE id IN [$1] AND hidden = 0", list(via))
            unusual &= {word for (said,) in quoted for word in terms(said)}
        asked = await self._asked(tx, reply) if unusual else set()
        if not (unusual := unusual - asked):
            return False
        if summarised:
            return any([reply < await self._rare_until(tx, word, since, summarised) for word in unusual])
        # A question that names the erased text, as "the wifi password?" does, counts as answered from it.
        for word in unusual | asked:
            if not is_everyday(word) and not await self._was_given(tx, reply, word, since):
                return True
        return False

    def _repeats_a_code(self, text: str, words: Sequence[str]) -> bool:
        """A code that both texts write as the same words is judged by those words."""
        if not (erased := self._erased_codes()):
            return False
        alike = self._words.intersection(words) | self._kept.intersection(words)
        return any(code in erased and not alike.issuperset(terms(" ".join(groups))) for code, groups in codes(text))

    async def _asked(self, tx: Tx, reply: int) -> set[str]:
        question = await tx.rows(
            "SELECT q.id, q.text FROM log r JOIN messages q ON q.session = r.session AND q.external_id = r.reply_to "
            "WHERE r.id = $1 AND q.hidden = 0",
            reply,
        )
        kept = (text for id, text in question if id not in self._erased_ids)
        return self._words.intersection(word for text in kept for word in terms(text))

    async def _was_given(self, tx: Tx, reply: int, word: str, since: int) -> bool:
        """Says whether the word is common among the other messages that the reply's prompt quoted."""
        if word not in self._holders:
            self._holders[word] = sorted(await keywords.holders_of_all(tx, self._server, (word,), 0))
        holders, given = self._holders[word], set[int]()
        sql = "SELECT session, first_id, last_id, ids FROM sources WHERE reply = $1 AND kind IN [$2]"
        for session, first, last, listed in await tx.rows(sql, reply, ["recent", "recalled", "quoted"]):
            among = set(holders[bisect_left(holders, first) : bisect_right(holders, last)])
            if among := among.intersection(json.loads(listed)) if listed else among:
                given.update(await self._first_others(tx, among, since, session))
        return len(given) >= _COMMON_FROM

    async def _rare_until(self, tx: Tx, word: str, since: int, session: str = "") -> int:
        """Returns the id at which a word becomes common in a session, or in the server."""
        if self._new_text is not None:
            return keywords.NEVER  # What an edit took out counts as rare, however common it is.
        session = "" if is_everyday(word) else session
        limit, span = _HOLDERS_READ, (0, keywords.NEVER)
        while (word, session) not in self._common_from:
            holders = await keywords.holders(tx, self._server, word, limit, *span)
            if len(others := await self._first_others(tx, holders, since, session)) == _COMMON_FROM:
                self._common_from[word, session] = others[-1]
            elif len(holders) < limit or not session:
                self._common_from[word, session] = keywords.NEVER
            else:  # A word may be all over a long history, and a thread lies in a short stretch of it.
                limit, span = limit * _HOLDERS_READ, await self._span(tx, session)
        return self._common_from[word, session]

    async def _span(self, tx: Tx, session: str) -> tuple[int, int]:
        if session not in self._spans:
            sql = "SELECT coalesce(min(id), 0), coalesce(max(id), 0) FROM log WHERE session = $1"
            self._spans[session] = tuple((await tx.rows(sql, session))[0])
        return self._spans[session]

    async def _first_others(self, tx: Tx, ids: Collection[int], since: int, session: str) -> list[int]:
        """Returns the first messages that stay. The bot's after `since` do not count, as they are being judged."""
        return await tx.column(
            "SELECT id FROM log WHERE id IN [$1] AND hidden = 0 AND (role = 'user' OR id < $2) "
            f"AND {not_removed()} AND $3 IN ('', session || '') ORDER BY id LIMIT {_COMMON_FROM}",
            [number for number in ids if number not in self._erased_ids],
            since,
            session,
        )
