"""What a restore can learn only from the present database, since no journal holds it.

That is the new text of edits, the turns that have ended, and the channels that moved before there was a journal.
"""

from collections.abc import Callable, Iterable
from typing import Any

from bot.domain.messages import Author, Said
from bot.domain.places import Place
from bot.domain.records import Selection


class Differences:
    """The queries see the draft as `main` and the present database as `present`."""

    def __init__(self, query: Callable[[str], Iterable[Any]]) -> None:
        self._query = query

    def moved_channels(self) -> list[tuple[str, str]]:
        """Slack gives a channel a new id when it is shared or made private. Its messages keep theirs."""
        found = self._query(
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
        """Finds the turns that have ended since the backup, each with its reply's post if that is kept."""
        found = self._query(
            "SELECT session, external_id, (SELECT external_id FROM present.log r WHERE r.session = t.session "
            "AND r.position = t.position AND coalesce(r.reply_to, t.external_id) = t.external_id "
            "AND r.origin = 'own' AND r.hidden = 0) "
            "FROM main.turns t WHERE session IN (SELECT session FROM present.sessions) "
            "AND (session, external_id) NOT IN (SELECT session, external_id FROM present.turns)"
        )
        return [(Place(session), request_id, [post] if post else []) for session, request_id, post in found]

    def edits(self) -> list[tuple[Selection, Said]]:
        found = self._query(
            "SELECT old.server, old.session, old.external_id, old.author_id, new.author, new.text, new.time, "
            "new.edited FROM main.messages old JOIN present.messages new USING (session, external_id) "
            "WHERE old.hidden = 0 AND new.hidden = 0 AND old.role = 'user' AND new.author_id = old.author_id "
            "AND (new.edited > old.edited OR new.edited = old.edited AND new.position = old.position) "
            "AND new.text <> old.text"
        )
        return list(map(as_edit, found))

    def up_to_date(self, ids: Iterable[int]) -> set[int]:
        """Returns those of the draft's messages that have the same text in the present database."""
        found = self._query(
            "SELECT old.id FROM main.messages old JOIN present.messages new USING (session, external_id) "
            f"WHERE old.id IN ({', '.join(map(str, ids))}) AND new.hidden = 0 AND new.text = old.text"
        )
        return {number for (number,) in found}


def as_edit(row: Any) -> tuple[Selection, Said]:
    server, session, external_id, author_id, name, *rest = row
    selection = Selection(server, sessions=(session,), external_ids=(external_id,))
    return selection, Said(external_id, Author(author_id, name), *rest)
