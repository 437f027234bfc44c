"""Finds what has been erased or edited since a backup was made, by comparing its draft with the present database."""

from collections import defaultdict
from contextlib import closing
from pathlib import Path
from typing import Any

import sqlcipher3

from bot.domain.errors import StorageError
from bot.domain.messages import Author, Said
from bot.domain.places import Place
from bot.domain.records import Selection
from storage.admin.replace_file import attach
from storage.engine.sqlite.file import connect_unlocked, explain

_NEW_ENTRIES = (
    "SELECT server, time, actor_id, action, target FROM present.audit "
    "EXCEPT SELECT server, time, actor_id, action, target FROM main.audit"
)
_CARRIED_OVER = (
    "INSERT OR IGNORE INTO main.tombstones SELECT session, external_id FROM present.tombstones",
    "INSERT OR IGNORE INTO main.tombstones SELECT session, external_id FROM present.log "
    "WHERE hidden = 1 AND external_id IS NOT NULL",
    "INSERT OR IGNORE INTO main.tombstones SELECT p.session, p.external_id FROM present.parts p "
    "JOIN present.log m ON m.id = p.message WHERE m.hidden = 1",
    "INSERT INTO main.members (server, author_id, opted_out, silent_until) "
    "SELECT server, author_id, opted_out, silent_until FROM present.members WHERE silent_until > 0 "
    "ON CONFLICT DO UPDATE SET opted_out = excluded.opted_out, silent_until = excluded.silent_until "
    "WHERE excluded.silent_until >= members.silent_until",
    # The bot was invited again: an old removal would have the server erased at the next start.
    "DELETE FROM main.removals WHERE server IN (SELECT server FROM present.sessions) "
    "AND server NOT IN (SELECT server FROM present.removals)",
    "INSERT OR REPLACE INTO main.removals SELECT server, time FROM present.removals",
    f"DELETE FROM main.partners WHERE (session, author_id) IN (SELECT s.session, d.actor_id FROM ({_NEW_ENTRIES}) d "
    "JOIN main.sessions s ON s.server = d.server WHERE d.action = 'forget-me')",
    f"INSERT INTO main.audit (server, time, actor_id, action, target) {_NEW_ENTRIES} ORDER BY 2",
    "INSERT INTO main.usage SELECT * FROM present.usage WHERE true ON CONFLICT DO UPDATE SET calls = excluded.calls, "
    "prompt_tokens = excluded.prompt_tokens, completion_tokens = excluded.completion_tokens "
    "WHERE excluded.calls > usage.calls",
)
_CARRIED_OVER_IF_THERE = {  # a present database from before schema 5 lacks these tables
    table: f"INSERT OR REPLACE INTO main.{table} SELECT * FROM present.{table}"
    for table in ("edits", "wipes", "absences")
}
_SALVAGED = {"tombstones": "session, external_id", "members": "server, author_id, opted_out, silent_until"}


class Comparison:
    """With `salvage`, whatever cannot be read of the present database is passed over."""

    def __init__(self, draft: Path, key: str, present: Path, present_key: str, *, salvage: bool) -> None:
        self._draft, self._key = draft, key
        self._present, self._present_key, self._salvage = present, present_key, salvage
        self._connection: Any = None

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _rows(self, sql: str, parameters: tuple[object, ...] = ()) -> list[Any]:
        found: list[Any] = []
        try:
            if not self._connection:
                self._connection = connect_unlocked(self._draft, self._key)
                attach(self._connection, "present", self._present, self._present_key, untouched=True)
            with closing(self._connection.execute(sql, parameters)) as cursor:
                found.extend(cursor)
        except (sqlcipher3.Error, MemoryError) as error:
            self.close()  # after one bad page, SQLCipher reads no other
            if not self._salvage:
                fault = explain(error, str(self._draft))
                raise StorageError(f"{fault}. The present database was not changed") from None
        return found

    def moved_channels(self) -> list[tuple[str, str]]:
        """Slack gives a channel a new id when it is shared or made private. Its messages keep theirs."""
        found = self._rows(
            "WITH lost AS MATERIALIZED (SELECT s.channel, s.server, m.external_id FROM main.sessions s "
            "JOIN main.log m ON m.session = s.session WHERE s.server LIKE 'slack:%' AND m.origin <> 'imported' "
            "AND s.channel NOT IN (SELECT channel FROM present.sessions)) "
            "SELECT DISTINCT lost.channel, s.channel FROM (SELECT session, external_id FROM present.log "
            "UNION ALL SELECT session, external_id FROM present.tombstones) seen "
            "JOIN lost ON lost.external_id = seen.external_id "
            "JOIN present.sessions s ON s.session = seen.session AND s.server = lost.server "
            "WHERE s.channel NOT IN (SELECT channel FROM main.sessions)"
        )
        return list(dict(found).items())

    def closed_turns(self) -> list[tuple[Place, str, list[str]]]:
        """Turns that were under way at the backup and have ended since, each with its reply's post if that is kept."""
        found = self._rows(
            "SELECT session, external_id, (SELECT external_id FROM present.log r WHERE r.session = t.session "
            "AND r.position = t.position AND coalesce(r.reply_to, t.external_id) = t.external_id "
            "AND r.origin = 'own' AND r.hidden = 0) "
            "FROM main.turns t WHERE session IN (SELECT session FROM present.sessions) "
            "AND (session, external_id) NOT IN (SELECT session, external_id FROM present.turns)"
        )
        return [(Place(session), request_id, [post] if post else []) for session, request_id, post in found]

    def wipes(self) -> list[Selection]:
        """Each forget-me and wipe since. They also reach messages that the present database never held."""
        selections = []
        for server, time, actor, action, target in self._rows(_NEW_ENTRIES):
            selections += {
                "forget-me": [Selection(server, author_id=actor, before=time)],
                "wipe here": [Selection(server, sessions=(target,), before=time)],
                "wipe channel": [Selection(server, channel=target, before=time)],
                "wipe server": [Selection(server, before=time)],
            }.get(action, [])
        return selections

    def carry_over(self) -> None:
        """Copies tombstones, opt-outs, removals, the audit log and spending. Call `wipes` first."""
        tables = {name for (name,) in self._rows("SELECT name FROM present.sqlite_master")}
        for statement in (*_CARRIED_OVER, *(sql for table, sql in _CARRIED_OVER_IF_THERE.items() if table in tables)):
            self._rows(statement)
        for table, columns in _SALVAGED.items() if self._salvage else ():
            # One bad page undoes a whole INSERT ... SELECT, but leaves the rows that a SELECT has already given.
            placeholders = ", ".join("?" for _ in columns.split(","))
            for row in self._rows(f"SELECT {columns} FROM present.{table}"):
                self._rows(f"INSERT OR REPLACE INTO main.{table} ({columns}) VALUES ({placeholders})", row)

    def edits(self) -> list[tuple[Selection, Said]]:
        found = self._rows(
            "SELECT old.server, old.session, old.external_id, old.author_id, new.author, new.text, new.time, "
            "new.edited FROM main.messages old JOIN present.messages new USING (session, external_id) "
            "WHERE old.hidden = 0 AND new.hidden = 0 AND old.role = 'user' AND new.author_id = old.author_id "
            "AND (new.edited > old.edited OR new.edited = old.edited AND new.position = old.position) "
            "AND new.text <> old.text"
        )
        return [
            (Selection(server, sessions=(session,), external_ids=(id,)), Said(id, Author(author_id, name), *rest))
            for server, session, id, author_id, name, *rest in found
        ]

    def tombstoned(self) -> list[Selection]:
        """The draft's messages that have tombstones. Members' come first, as most replies go with them."""
        self.close()
        with closing(connect_unlocked(self._draft, self._key)) as connection:
            found = connection.execute(
                "SELECT m.role = 'assistant', m.server, m.session, m.external_id FROM tombstones t "
                "JOIN log m USING (session, external_id) WHERE m.hidden = 0 ORDER BY 1"
            ).fetchall()
        groups = defaultdict(list)
        for *group, external_id in found:
            groups[tuple(group)].append(external_id)
        return [
            Selection(server, sessions=(session,), external_ids=tuple(ids))
            for (_, server, session), ids in groups.items()
        ]
