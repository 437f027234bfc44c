"""Judges whether a reply repeats what is being erased."""

from collections.abc import Collection, Sequence

from bot.recall.terms import terms
from storage import search
from storage.database import Tx

_COMMON_FROM = 3  # a word that this many other messages hold is not rare
_HOLDERS_READ = 40
_NEVER = 2**62
_PHRASE = 3  # words in a row that count as repeating a person, however common each is
_MOST_LOOKUPS = 1_000  # past this, reading the replies costs less than asking the index


def _phrases(words: Sequence[str]) -> set[tuple[str, ...]]:
    return set(zip(*(words[start:] for start in range(_PHRASE)), strict=False))


class Echoes:
    """`doomed` is all that goes, and grows meanwhile. `new_text` is what an edit leaves."""

    def __init__(self, server: str, doomed: Collection[int], new_text: str | None) -> None:
        self._server, self._doomed, self._edited = server, doomed, new_text is not None
        kept = terms(new_text or "")
        self._kept, self._kept_phrases = set(kept), _phrases(kept)
        self._words: set[str] = set()
        self._phrases: set[tuple[str, ...]] = set()
        self._common_from: dict[str, int] = {}

    def add(self, text: str, by_bot: bool) -> None:
        words = terms(text)
        self._words |= set(words) - self._kept
        if not by_bot:  # the bot's turns of phrase come back in replies that have nothing else in common
            self._phrases |= _phrases(words) - self._kept_phrases

    async def suspects(self, tx: Tx, since: int) -> set[int] | None:
        """Every message after `since` that could repeat any of it. None if it is quicker not to ask."""
        if len(self._words) + len(self._phrases) > _MOST_LOOKUPS:
            return None
        found: set[int] = set()
        for word in self._words:
            if (until := await self._telling_until(tx, word, since)) > since:
                found.update(await search.holders_of_all(tx, self._server, (word,), since, until))
        for phrase in self._phrases:
            found.update(await search.holders_of_all(tx, self._server, phrase, since, _NEVER))
        return found

    async def repeats(self, tx: Tx, reply: int, since: int) -> bool:
        words = terms(await tx.value("SELECT text FROM messages WHERE id = $1", reply))
        if not (shared := self._words.intersection(words)):
            return False
        if not self._phrases.isdisjoint(_phrases(words)):
            return True
        for word in shared:
            if reply < await self._telling_until(tx, word, since):
                return True
        return False

    async def _telling_until(self, tx: Tx, word: str, since: int) -> int:
        """The id at which a word becomes common. The bot's uses after `since` do not count: they are being judged."""
        if self._edited:
            return _NEVER  # what an edit took out is telling, however common
        if word not in self._common_from:
            holders = await search.holders(tx, self._server, word, _HOLDERS_READ)
            number = await tx.value(
                "SELECT id FROM log WHERE id IN [$1] AND hidden = 0 AND (role = 'user' OR id < $2) "
                f"ORDER BY id LIMIT 1 OFFSET {_COMMON_FROM - 1}",
                [number for number in holders if number not in self._doomed],
                since,
            )
            self._common_from[word] = number or _NEVER
        return self._common_from[word]
