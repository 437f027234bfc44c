"""Notes are rows of the log, so they are numbered, exported and erased as messages are."""

from collections.abc import Container
from dataclasses import replace

from bot.domain import notices
from bot.domain.errors import InputError
from bot.domain.messages import Count, Message, Said
from bot.domain.notes import check_room, note_id, note_number, note_rank
from bot.domain.places import Place
from bot.domain.records import AuditEntry
from storage.engine.database import Tables, Tx, writes_to_server
from storage.tables import history, ledger, log, members, sessions


class Notes(Tables):
    @writes_to_server
    async def add(
        self, tx: Tx, place: Place, note: Said, count: Count, limit: int, rank: str = "", apart: Container[str] = ()
    ) -> Message:
        """Pins a note for the place's pool, so that one from a private thread stays there.

        The notes of the authors in `apart` take none of its room.
        """
        if await members.opted_out(tx, place.server, note.author.id):
            raise InputError(notices.OPTED_OUT)
        pinned = await history.notes_in(tx, [place.pool, place.channel])
        for old in pinned:
            if (old.text, old.author_id, note_rank(old)) == (note.text, note.author.id, rank):
                return old
        home = await sessions.ensure(tx, place if place.private else Place(place.channel))
        # Private threads' notes count too, since each such thread sees the channel's beside its own.
        sql = "SELECT DISTINCT pool FROM sessions WHERE server = $1 AND channel = $2"
        taken = map(note_number, await history.notes_in(tx, await tx.column(sql, place.server, place.channel)))
        number = 1 + max((int(label) for label in taken if label.isdecimal()), default=0)
        (added,) = await log.append(
            tx, home, [(replace(note, id=note_id(number, note.id, rank)), "note")], "addressed", count
        )
        check_room([*(old for old in pinned if old.author_id not in apart), added], limit, count)
        entry = AuditEntry(note.time, note.author.id, f"pin a note (number {number})", home.session)
        await ledger.record(tx, place.server, entry)
        return added
