"""Works out what else must go with the selected messages, by following each reply's stored sources."""

import json
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Collection
from functools import partial

from bot.domain.messages import Said
from bot.domain.places import KNOWLEDGE, Place
from bot.domain.records import Selection
from storage.engine.database import Row, Tx
from storage.erasure.repeated_words import RepeatedWords
from storage.tables import erased_messages, erased_sources, official_answers

_MOST_PATTERNS = 30


def bind(parameters: list[object], value: object) -> str:
    """Adds a parameter, and returns its place. An id in the SQL itself would add to each connection's statements."""
    parameters.append(value)
    return f"${len(parameters)}"


def above(table: str, column: str, after: int, parameters: list[object]) -> str:
    """The LIMIT makes the planner start from these few rows, whatever else a query asks."""
    return f"(SELECT * FROM {table} WHERE {column} > {bind(parameters, after)} LIMIT {2**62})" if after else table


async def links(
    tx: Tx, sessions: Collection[str], oldest: int, after: int, only: set[int] | None, quoted: set[int]
) -> list[Row]:
    """Lists replies by id, each with its session unless it is erased, and with what it drew on in these sessions.

    `only` narrows those that drew on a summary, which is nearly every later reply. The few whose prompts may have
    quoted one of `quoted` are all listed.
    """
    parameters: list[object] = [list(sessions), oldest]
    if only is None:
        sources, log = above("sources", "reply", after, parameters), above("log", "id", after, parameters)
    else:
        parameters += [sorted(only), min(quoted, default=2**62), max(quoted, default=0)]
        prefilter = "TRUE"
        if len(quoted) <= _MOST_PATTERNS:
            # This is only a prefilter, as 12 matches 123 too. It spares reading every later reply's list.
            patterns = [f"ids LIKE {bind(parameters, f'%{number}%')}" for number in quoted]
            prefilter = " OR ".join(["ids IS NULL", *patterns])
        sources = (
            f"(SELECT * FROM (SELECT * FROM sources WHERE reply IN [$3] LIMIT {2**62}) suspected UNION "
            "SELECT * FROM sources WHERE session IN [$1] AND last_id >= $4 AND first_id <= $5 "
            f"AND kind <> 'summary' AND ({prefilter}))"
        )
        log = f"(SELECT * FROM log WHERE id IN [$3] LIMIT {2**62})"
    found = await tx.rows(
        "SELECT s.reply, (SELECT session FROM log WHERE id = s.reply AND hidden = 0), s.session, s.first_id, "
        f"s.last_id, s.ids, s.kind FROM {sources} s "
        "WHERE s.session IN [$1] AND s.last_id >= $2 AND s.kind <> 'version' "
        # An imported reply has no stored sources: it may have drawn on anything before it, as through a summary.
        f"UNION ALL SELECT id, session, session, 0, id - 1, NULL, 'summary' FROM {log} m "
        "WHERE session IN [$1] AND id + 0 > $2 AND role = 'assistant' AND origin <> 'own' AND hidden = 0",
        *parameters,
    )
    return sorted(found, key=lambda link: link[0])


def condition(selection: Selection) -> tuple[str, list[object]]:
    """Builds a WHERE clause on the log, as `m`, in a form that uses its indexes."""
    parameters: list[object] = []
    bound = partial(bind, parameters)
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
    if selection.before is not None:  # The bot's own replies go with their questions.
        which = "m.origin = 'own' AND m.reply_to IS NULL" if selection.digests else "m.origin <> 'own'"
        clauses.append(f"m.position < {bound(selection.before)} AND {which}")
    return " AND ".join(clauses), parameters


class Dependents:
    """These are found in a read, and only brought up to date in the write, which keeps the write short."""

    def __init__(self, selection: Selection, thorough: bool, new: Said | None = None) -> None:
        self.selection, self.thorough, self._new = selection, thorough, new
        self.selected: set[int] = set()
        self.knowledge: dict[int, str] = {}  # These of the selected rows are knowledge. Each has its external id.
        self.ids: set[int] = set()  # All of these must be erased.
        self.touched: set[int] = set()  # These replies' stored prompts hold some of what is erased.
        self.passed: set[int] = set()  # These replies were erased earlier, and link to later ones.
        self._followed: set[int] = set()  # This holds `ids`, `passed`, and the selection's earlier erasures.
        self._by_session: dict[str, list[int]] = defaultdict(list)  # This holds `_followed`, sorted.
        self._requests: dict[str, set[str]] = defaultdict(set)
        self._earliest = float("inf")
        self._oldest = 0
        self._judged: set[tuple[int, str, frozenset[int]]] = set()
        self._repeated_words = RepeatedWords(selection.server, self.ids, new.full_text() if new else None)

    async def extend(self, tx: Tx, after: int = 0) -> None:
        await self._select(tx, self.selection, after)
        if self.selection == Selection(self.selection.server):  # If a whole server goes, no source is followed.
            self.passed.update(await erased_sources.erased(tx, self.selection.server, after))
            return
        if roots := await self._thread_roots(tx):
            await self._select(tx, roots, after)
        renamed = self._new and not self._requests  # A new title alone leaves the copies of a question.
        knowledge = [] if renamed else await official_answers.going_with(tx, self.selection)
        for selection in knowledge:
            await self._select(tx, selection, after)
        for selection in (self.selection, *knowledge) if self.thorough else ():
            for number, session in await erased_messages.matching(tx, selection):
                self._follow(number, session)
        if self.ids:
            await self._add_direct_replies(tx, after)
        if self._followed:
            await self._follow_sources(tx, after)

    def _follow(self, number: int, session: str) -> None:
        if number not in self._followed:
            self._followed.add(number)
            insort(self._by_session[session], number)

    def _add(self, number: int, session: str) -> None:
        self.ids.add(number)
        self._follow(number, session)

    async def _select(self, tx: Tx, selection: Selection, after: int) -> None:
        where, parameters = condition(selection)
        if self._new:  # A newer edit may have come meanwhile.
            where += f" AND m.edited <= {bind(parameters, self._new.edited)}"
        text = "''" if self.thorough else "(SELECT body FROM texts WHERE texts.id = m.text_slot)"
        columns = f"m.id, m.session, m.external_id, m.position, m.role, {text}"
        log = above("log", "id", after, parameters)
        found = await tx.rows(f"SELECT {columns} FROM {log} m WHERE {where}", *parameters)
        for number, session, external_id, position, role, said in sorted(found, key=lambda row: row[0]):
            self.selected.add(number)
            self._add(number, session)
            if KNOWLEDGE in session:
                self.knowledge[number] = external_id
            elif self._new and self._new.title and self._new.full_text().endswith(said):
                continue  # A new title, or "[Solved]" before one, takes no word back.
            self._requests[session].add(external_id)
            self._earliest = min(self._earliest, position)
            if said:
                self._repeated_words.add(said, role == "assistant")
        if found:
            for number, session in await erased_sources.versions(tx, [row[0] for row in found if row[4] == "user"]):
                self._follow(number, session)

    async def _thread_roots(self, tx: Tx) -> Selection | None:
        """A thread holds a copy of its root, which goes when all of its channel's own messages do."""
        server, sessions = self.selection.server, self.selection.sessions
        if not sessions or self.selection.external_ids:
            return None
        sql = "SELECT session, channel FROM sessions WHERE server = $1 AND channel IN [$2] AND session <> channel"
        roots = {
            thread: root
            for thread, channel in await tx.rows(sql, server, list(sessions))
            if (root := thread.rpartition(":")[2]) in self._requests[channel] and thread in Place(channel).homes(root)
        }
        return Selection(server, sessions=tuple(roots), external_ids=tuple(roots.values())) if roots else None

    async def _add_direct_replies(self, tx: Tx, after: int) -> None:
        parameters: list[object] = [list(self._requests), self._earliest]
        where = "session IN [$1] AND position >= $2 AND role = 'assistant' AND hidden = 0"
        if by_id := self.selection.external_ids:
            where += f" AND reply_to IN [{bind(parameters, list(by_id))}]"
        log = above("log", "id", after, parameters)
        found = await tx.rows(f"SELECT id, session, reply_to FROM {log} m WHERE {where}", *parameters)
        for number, session, reply_to in found:
            if reply_to in self._requests[session]:
                self._add(number, session)

    async def _follow_sources(self, tx: Tx, after: int) -> None:
        """A reply is newer than its sources, so one pass in the order of ids follows a chain of any length."""
        oldest = self._oldest = min(self._followed)
        erased = await erased_sources.erased(tx, self.selection.server, max(oldest, after))
        sessions: set[str] = set()
        only, searched = None, set[int]()
        # Repeat whenever the chain reaches another session, or replies whose own dependents have not been looked for.
        while sessions != self._by_session.keys() or (only is not None and searched != self._followed):
            if sessions != self._by_session.keys() and not (self.thorough or after):
                suspects = await self._repeated_words.suspects(tx, oldest, self._by_session)
                only = None if suspects is None else {*suspects, *erased, *await self._last_replies(tx, oldest)}
            sessions, quoted, searched = set(self._by_session), self._followed - searched, set(self._followed)
            for link in await links(tx, sessions, oldest, after, only, quoted):
                reply, home, session, first, last, listed, kind = link
                if reply in self._followed or not self._holds(session, first, last, listed):
                    continue
                is_copy = home and KNOWLEDGE in home and self._requests  # A follow-up's question has its very words.
                if reply in erased:
                    self.passed.add(reply)
                    self._follow(reply, erased[reply])
                elif home and (self.thorough or is_copy or await self._repeats(tx, reply, kind, session, listed)):
                    self._add(reply, home)
                elif home:
                    self.touched.add(reply)

    async def _repeats(self, tx: Tx, reply: int, kind: str, session: str, listed: str | None) -> bool:
        if kind == "cited" and KNOWLEDGE in session and await tx.value("SELECT edited FROM log WHERE id = $1", reply):
            return True  # A corrected reply is a copy of its official answer, however common the words are.
        given = frozenset(self._followed.intersection(json.loads(listed)) if listed else ())
        # If all that it was given are replies that go, it can have taken only the words that they hold.
        via = given if given <= self.ids and given.isdisjoint(self.selected) else frozenset()
        if (question := (reply, session if kind == "summary" else "", via)) in self._judged:
            return False
        self._judged.add(question)
        return await self._repeated_words.repeats(tx, reply, self._oldest, *question[1:])

    async def _last_replies(self, tx: Tx, after: int) -> list[int]:
        sql = "SELECT reply FROM prompts JOIN sessions s USING (session) WHERE s.server = $1 AND reply > $2"
        return await tx.column(sql, self.selection.server, after)

    def _holds(self, session: str, first: int, last: int, listed: str | None) -> bool:
        ids = self._by_session[session]
        index = bisect_left(ids, first)
        if index == len(ids) or ids[index] > last:
            return False
        return listed is None or not self._followed.isdisjoint(json.loads(listed))
