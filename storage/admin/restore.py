"""Replays the journal onto the draft of a backup.

The draft first gets a journal of its own, made from the present journal and from whatever the present database has
besides. A database of an earlier release, which has no journal, takes the same way.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import sqlcipher3

from bot.domain.errors import StorageError
from bot.domain.messages import TEXT_LOST, Author, Said
from bot.domain.places import Place
from bot.domain.records import Selection
from storage.admin.salvage import Present, Salvage
from storage.engine.sqlite import journal
from storage.engine.sqlite.file import connect_unlocked, explain
from storage.engine.sqlite.journal import KEPT_MARK, OWN_MARK, Mark, read_mark
from storage.engine.sqlite.journal_tables import KEPT, Kept

_ENTRIES = "SELECT server, time, actor_id, action, target FROM"
_NEW_ENTRIES = f"{_ENTRIES} kept_audit WHERE number > :since EXCEPT {_ENTRIES} audit"
# These find the rows that went before the journal was begun, and so have no mark in it.
_DELETED_EARLIER = (
    "DELETE FROM removals WHERE server IN (SELECT server FROM kept_sessions EXCEPT SELECT server FROM kept_removals)",
    # A database that was started afresh lacks the backup's settings too, but it also lacks the backup's audit log.
    "DELETE FROM settings WHERE (server, channel, name) NOT IN (SELECT server, channel, name FROM kept_settings) "
    f"AND server IN (SELECT server FROM audit "
    f"EXCEPT SELECT server FROM ({_ENTRIES} audit EXCEPT {_ENTRIES} kept_audit))",
)


class Replay:
    def __init__(self, connection: Any) -> None:
        self._connection = connection
        self._last_id = connection.execute("SELECT max(id) FROM log").fetchone()[0]
        self._since = -1  # The backup already has the journal's rows up to this number.
        self._whole = False  # The journal or the database could be read to its end.
        # This sees the draft as `main`, and as `present` the database, which alone has edits' texts and ended turns.
        self.query_both: journal.Query = lambda _: ()
        self.journal_problem = ""

    def _rows(self, sql: str) -> list[Any]:
        return list(self._connection.execute(sql, {"since": self._since, "last_id": self._last_id}))

    def _add(self, kept: Kept, rows: Iterable[Any]) -> None:
        self._connection.executemany(kept.upsert(f"VALUES ({'?, ' * len(kept.columns)}?, ?)"), rows)

    def gather(self, old_journal: Salvage | None, database: Salvage | None) -> bool:
        """Fills the draft's journal. Returns False if the database was ignored for being older than its journal."""
        backup = read_mark(self._connection.execute, OWN_MARK)
        own = read_mark(database.rows, OWN_MARK) if database else None
        kept = read_mark(old_journal.rows, KEPT_MARK) if old_journal else None
        if kept and (own.journal_id != kept.journal_id if own else backup and not backup.related_to(kept)):
            self.journal_problem, old_journal, kept = "belongs to another database", None, None
        if kept and own and own.number < kept.number:
            database = None
        if kept and backup and backup.journal_id == kept.journal_id:
            self._since = backup.number
        number = 1 + max((mark.number for mark in (backup, own, kept) if mark), default=0)
        with journal.transaction(self._connection):
            if old_journal:
                for table in KEPT:
                    self._add(table, old_journal.rows(f"SELECT {table.listed()}, gone, number FROM {table.name}"))
                if not (kept and old_journal.whole):
                    self.journal_problem = "was damaged"
            if database:
                for table, sql in journal.contents(database.rows, number):
                    self._add(table, database.rows(sql))
            mark = kept or Mark.new(own)
            journal.write_marks(self._connection, Mark((backup or mark).database_id, mark.journal_id, number))
            # The first start then gives the journal what only the backup has.
            self._connection.execute(f"UPDATE {OWN_MARK} SET number = number + 1")
        self._whole = any(source and source.whole for source in (old_journal, database))
        return database is not None

    def delete_again(self) -> None:
        """Takes out the settings that were unset, and the removals that a new invitation ended."""
        for kept in journal.followed(self._connection.execute):
            self._rows(kept.delete_again())
        for statement in _DELETED_EARLIER if self._whole else ():
            self._rows(statement)

    def moved_channels(self) -> list[tuple[str, str]]:
        return self._rows("SELECT old_channel, new_channel FROM kept_moves WHERE number > :since ORDER BY number")

    def dropped_servers(self) -> list[str]:
        """Finds the servers erased after the bot's removal, unless the backup is from a later invitation."""
        found = self._rows(
            "SELECT server FROM kept_drops d WHERE number > :since AND NOT EXISTS "
            "(SELECT 1 FROM sessions s WHERE s.server = d.server AND s.active > d.removed)"
        )
        return [server for (server,) in found]

    def write_again(self) -> list[Selection]:
        """Carries the journal's rows over. Returns each later forget-me and wipe, which also reach unknown messages."""
        selections = []
        for server, time, actor, action, target in self._rows(_NEW_ENTRIES):
            selections += {
                "forget-me": [Selection(server, author_id=actor, before=time)],
                "wipe here": [Selection(server, sessions=(target,), before=time)],
                "wipe channel": [Selection(server, channel=target, before=time)],
                "wipe server": [Selection(server, before=time)],
            }.get(action, [])
        self._rows(
            f"DELETE FROM partners WHERE (session, author_id) IN (SELECT s.session, d.actor_id FROM ({_NEW_ENTRIES}) d "
            "JOIN sessions s ON s.server = d.server WHERE d.action = 'forget-me')"
        )
        for kept in journal.followed(self._connection.execute):
            self._rows(kept.write_again())
        return selections

    def opt_outs(self) -> list[tuple[str, str]]:
        """Returns the server and id of each member who has opted out or in, or has left, since the backup."""
        return self._rows("SELECT server, author_id FROM kept_members WHERE number > :since")

    def deleted_threads(self) -> list[Place]:
        """Finds the threads that were emptied since the backup and whose root was rewritten to drop their title."""
        found = self._rows(
            "SELECT w.session, k.session FROM kept_rewrites k JOIN sessions s USING (session) JOIN kept_wipes w "
            "ON (w.server, w.channel, w.session) = (s.server, '', s.server || ':' || k.external_id) "
            "WHERE k.number > :since AND w.number > :since"
        )
        return [Place(thread, channel) for thread, channel in found]

    def channels_moved_before_journal(self) -> list[tuple[str, str]]:
        """Slack gives a channel a new id when it is shared or made private. Its messages keep theirs."""
        found = self.query_both(
            "WITH lost AS MATERIALIZED (SELECT s.channel, s.server, m.external_id FROM main.sessions s "
            "JOIN main.log m ON m.session = s.session WHERE s.server LIKE 'slack:%' AND m.origin <> 'imported' "
            "AND s.channel NOT IN (SELECT channel FROM present.sessions)) "
            "SELECT DISTINCT lost.channel, s.channel FROM (SELECT session, external_id FROM present.log "
            "UNION ALL SELECT session, external_id FROM present.tombstones) seen "
            "JOIN lost ON lost.external_id = seen.external_id "
            "JOIN present.sessions s ON s.session = seen.session AND s.server = lost.server "
            "WHERE s.channel NOT IN (SELECT channel FROM main.sessions)"
        )
        moves = dict(found)
        if list(self.query_both("SELECT 1 FROM present.sqlite_master WHERE name = 'document_sources'")):
            pools = self.query_both(  # A channel may have documents and no stored message.
                "SELECT old.pool, new.pool FROM main.document_sources old JOIN present.document_sources new USING (id) "
                "WHERE old.pool <> new.pool"
            )
            moves |= {Place(old).owner: Place(new).owner for old, new in pools}
        return list(moves.items())

    def closed_turns(self) -> list[tuple[Place, str, list[str]]]:
        """Finds the turns that have ended since the backup, each with its reply's post if that is kept."""
        found = self.query_both(
            "SELECT session, external_id, (SELECT external_id FROM present.log r WHERE r.session = t.session "
            "AND r.position = t.position AND coalesce(r.reply_to, t.external_id) = t.external_id "
            "AND r.origin = 'own' AND r.hidden = 0) "
            "FROM main.turns t WHERE session IN (SELECT session FROM present.sessions) "
            "AND (session, external_id) NOT IN (SELECT session, external_id FROM present.turns)"
        )
        return [(Place(session), request_id, [post] if post else []) for session, request_id, post in found]

    def edits(self) -> list[tuple[Selection, Said]]:
        found = self.query_both(
            "SELECT old.server, old.session, old.external_id, old.author_id, new.author, new.text, new.time, "
            "new.edited FROM main.messages old JOIN present.messages new USING (session, external_id) "
            "WHERE old.hidden = 0 AND new.hidden = 0 AND old.role = 'user' AND new.author_id = old.author_id "
            "AND (new.edited > old.edited OR new.edited = old.edited AND new.position = old.position) "
            "AND new.text <> old.text"
        )
        return list(map(_as_edit, found))

    def lost_edits(self) -> list[tuple[Selection, Said]]:
        """Finds the edits whose text is lost. Each keeps its old time, so the platform's version replaces it."""
        found = self._rows(
            f"SELECT id, server, session, external_id, author_id, author, '{TEXT_LOST}', time, edited FROM messages "
            f"WHERE hidden = 0 AND role = 'user' AND text <> '{TEXT_LOST}' AND id IN ("
            "SELECT m.id FROM kept_edits k JOIN log m USING (session, external_id) "
            "WHERE k.number > :since AND k.edited > m.edited UNION "
            "SELECT m.id FROM kept_rewrites k JOIN log m USING (session, external_id) "
            "WHERE k.number > :since AND m.id <= :last_id)"
        )
        up_to_date = self.query_both(
            "SELECT old.id FROM main.messages old JOIN present.messages new USING (session, external_id) "
            f"WHERE old.id IN ({', '.join(str(row[0]) for row in found)}) AND new.hidden = 0 AND new.text = old.text"
        )
        known = {number for (number,) in up_to_date}
        return [_as_edit(row[1:]) for row in found if row[0] not in known]

    def tombstoned(self) -> list[Selection]:
        """Selects the draft's messages that have tombstones. Members' come first, as most replies go with them."""
        groups = defaultdict(list)
        for *group, external_id in self._rows(
            "SELECT m.role = 'assistant', m.server, m.session, m.external_id FROM tombstones t "
            "JOIN log m USING (session, external_id) WHERE m.hidden = 0 ORDER BY 1"
        ):
            groups[tuple(group)].append(external_id)
        return [
            Selection(server, sessions=(session,), external_ids=tuple(ids))
            for (_, server, session), ids in groups.items()
        ]


def _as_edit(row: Any) -> tuple[Selection, Said]:
    server, session, external_id, author_id, name, *rest = row
    selection = Selection(server, sessions=(session,), external_ids=(external_id,))
    return selection, Said(external_id, Author(author_id, name), *rest)


@contextmanager
def replaying(draft: Path, key: str, database: Present, old_journal: Present) -> Iterator[Replay]:
    """The draft must have the present schema. Its journal is left beside it."""

    def reader(file: Present, strict: bool) -> Salvage | None:
        if (file_key := file.key) is None:
            return None
        salvage = Salvage(lambda: connect_unlocked(file.path, file_key, untouched=True), strict=strict)
        return stack.enter_context(closing(salvage))

    try:
        with ExitStack() as stack:
            connection = stack.enter_context(closing(connect_unlocked(draft, key)))
            journal.attach(connection, draft, key)
            replay, strict = Replay(connection), not database.problem
            replay.journal_problem = old_journal.problem
            if replay.gather(reader(old_journal, strict=False), reader(database, strict)):
                both = Salvage(lambda: connect_unlocked(draft, key), strict=strict, beside=database)
                replay.query_both = stack.enter_context(closing(both)).rows
            yield replay
    except sqlcipher3.Error as error:
        raise StorageError(f"{explain(error, str(draft))}. The present database was not changed") from None
