"""Works out what else must go with the selected messages, by following each reply's stored sources."""

import json
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterable, Sequence

from bot.recall.terms import terms
from bot.records import Selection
from storage import search
from storage.database import Row, Tx

_COMMON_FROM = 3  # a word that this many other messages hold is not rare
_HOLDERS_READ = 40
_PHRASE = 3  # words in a row that count as repeating a message, however common each is


def condition(selection: Selection) -> tuple[str, list[object]]:
    """SQL on `m`, in the terms that its indexes serve."""
    parameters: list[object] = []

    def bound(value: object) -> str:
        parameters.append(value)
        return f"${len(parameters)}"

    clauses = ["m.hidden = 0"]
    if selection.author_id:
        server, author = bound(selection.server), bound(selection.author_id)
        clauses.append(f"m.server = {server} AND m.author_id = {author} AND m.role <> 'assistant'")
    elif selection.sessions:
        clauses.append(f"m.session IN [{bound(list(selection.sessions))}]")
    elif selection.pools:
        clauses.append(f"m.pool IN [{bound(list(selection.pools))}]")
    else:
        channel = f" AND channel = {bound(selection.channel)}" if selection.channel else ""
        clauses.append(f"m.session IN (SELECT session FROM sessions WHERE server = {bound(selection.server)}{channel})")
    if selection.external_ids:
        clauses.append(f"m.external_id IN [{bound(list(selection.external_ids))}]")
    if selection.before is not None:  # the bot's own replies go with their requests
        clauses.append(f"m.position < {bound(selection.before)} AND m.origin <> 'own'")
    return " AND ".join(clauses), parameters


def _phrases(words: Sequence[str]) -> set[tuple[str, ...]]:
    return set(zip(*(words[start:] for start in range(_PHRASE)), strict=False))


class Fallout:
    """Built on a reader, then brought up to date in the writing transaction, which so stays short."""

    def __init__(self, selection: Selection, thorough: bool, new_text: str | None = None) -> None:
        self.selection, self.thorough = selection, thorough
        self.selected: set[int] = set()
        self.ids: set[int] = set()  # all that must go
        self.touched: set[int] = set()  # replies whose prompts held any of it
        self._by_session: dict[str, list[int]] = defaultdict(list)
        self._requests: dict[str, set[str]] = defaultdict(set)
        self._earliest = float("inf")
        self._kept = None if new_text is None else terms(new_text)
        self._words: set[str] = set()
        self._phrases: set[tuple[str, ...]] = set()
        self._rare: dict[str, bool] = {}

    async def extend(self, tx: Tx, after: int = 0) -> None:
        """Takes in the messages whose ids are above `after`."""
        await self._select(tx, after)
        await self._add_direct_replies(tx, after)
        followed: set[str] = set()
        while followed != self._by_session.keys():  # again whenever the trail leads into another session
            followed = set(self._by_session)
            await self._follow_sources(tx, after)

    def _add(self, number: int, session: str) -> None:
        if number not in self.ids:
            self.ids.add(number)
            insort(self._by_session[session], number)

    async def _select(self, tx: Tx, after: int) -> None:
        where, parameters = condition(self.selection)
        text = "''" if self.thorough else "m.text"
        sql = f"SELECT m.id, m.session, m.external_id, m.position, {text} FROM messages m WHERE {where}"
        for number, session, external_id, position, said in sorted(
            map(tuple, await tx.rows(f"{sql} AND m.id + 0 > ${len(parameters) + 1}", *parameters, after))
        ):
            self.selected.add(number)
            self._add(number, session)
            self._requests[session].add(external_id)
            self._earliest = min(self._earliest, position)
            if said:
                words = terms(said)
                self._words.update(words)
                self._phrases |= _phrases(words)
        if self._kept is not None:
            self._words -= set(self._kept)
            self._phrases -= _phrases(self._kept)

    async def _add_direct_replies(self, tx: Tx, after: int) -> None:
        if self._requests:
            found = await tx.rows(
                "SELECT id, session, reply_to FROM log WHERE session IN [$1] AND position >= $2 AND id + 0 > $3 "
                "AND role = 'assistant' AND hidden = 0",
                list(self._requests), self._earliest, after,
            )  # fmt: skip
            for number, session, reply_to in found:
                if reply_to in self._requests[session]:
                    self._add(number, session)

    async def _follow_sources(self, tx: Tx, after: int) -> None:
        """A reply is newer than its sources, so one pass in the order of ids follows a chain of any length."""
        sessions, oldest = list(self._by_session), min(self.ids)
        links: Iterable[Row] = await tx.rows(
            "SELECT m.id, m.session, s.session, s.first_id, s.last_id, s.ids FROM sources s CROSS JOIN log m "
            "WHERE m.id = s.reply AND s.session IN [$1] AND s.last_id >= $2 AND s.reply + 0 > $3 AND m.hidden = 0 "
            # An imported reply has no stored sources: it may have drawn on anything before it.
            "UNION ALL SELECT id, session, session, 0, id - 1, NULL FROM log "
            "WHERE session IN [$1] AND id + 0 > $2 AND id + 0 > $3 "
            "AND role = 'assistant' AND origin <> 'own' AND hidden = 0",
            sessions, oldest, after,
        )  # fmt: skip
        for reply, home, session, first, last, listed in sorted(links, key=lambda link: link[0]):
            if reply in self.ids or reply in self.touched or not self._holds(session, first, last, listed):
                continue
            self.touched.add(reply)
            if self.thorough or await self._repeats(tx, reply):
                self._add(reply, home)

    def _holds(self, session: str, first: int, last: int, listed: str | None) -> bool:
        doomed = self._by_session[session]
        index = bisect_left(doomed, first)
        if index == len(doomed) or doomed[index] > last:
            return False
        return listed is None or not self.ids.isdisjoint(json.loads(listed))

    async def _repeats(self, tx: Tx, reply: int) -> bool:
        words = terms(await tx.value("SELECT text FROM messages WHERE id = $1", reply))
        if not (shared := self._words.intersection(words)):
            return False
        if self._kept is not None or not self._phrases.isdisjoint(_phrases(words)):
            return True  # what an edit took out is telling, however common
        for word in shared:
            if word not in self._rare:
                self._rare[word] = await self._is_rare(tx, word)
            if self._rare[word]:
                return True
        return False

    async def _is_rare(self, tx: Tx, word: str) -> bool:
        """The bot's later uses of a word do not make it common: they are what is being judged."""
        holders = await search.holders(tx, self.selection.server, word, _HOLDERS_READ)
        others = await tx.value(
            "SELECT count(*) FROM log WHERE id IN [$1] AND hidden = 0 AND (role = 'user' OR id < $2)",
            [number for number in holders if number not in self.ids],
            min(self.selected),
        )
        return bool(others < _COMMON_FROM)
