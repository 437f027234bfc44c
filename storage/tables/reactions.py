"""Members' reactions to stored messages, and which messages they make solutions."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from bot.domain.messages import Author, Message, Reaction, ReactionKind, Said
from bot.domain.places import Place
from bot.domain.records import AuditEntry
from storage.engine.database import Tables, Tx, reads, writes_to_server
from storage.tables import ledger, members, rows

_OF_MESSAGE = "session IN [$1] AND external_id = $2"
_SAME = "r.session = m.session AND r.external_id = m.external_id"
_STANDS = (
    "r.kind = 'solution' AND m.edited <= r.edited AND m.hidden = 0 "
    "AND NOT EXISTS (SELECT 1 FROM ignored_members i WHERE i.server = r.server AND i.author_id = r.member)"
)
_ADD = (
    "INSERT INTO reactions SELECT server, session, external_id, $2, $3, edited, $4, $5 FROM log "
    "WHERE id IN [$1] AND hidden = 0 ON CONFLICT (session, external_id, member, kind) DO"
)


class Mark(NamedTuple):
    """Holds a reaction, and the ids of the stored copies of its message."""

    copies: Sequence[int]
    reaction: Reaction


async def drop(tx: Tx, messages: Collection[tuple[str, str | None]]) -> None:
    """Takes each message's session and the platform's id. An edited row has lost its id, so its reactions stay."""
    await tx.run_many("DELETE FROM reactions WHERE session = $1 AND external_id = $2", [m for m in messages if m[1]])


async def may_store(tx: Tx, server: str, member: str, time: float) -> bool:
    return not await members.withheld(tx, server, [Said("", Author(member, ""), "", time)])


class Reactions(Tables):
    @reads
    async def solutions(self, tx: Tx, among: Collection[int]) -> set[int]:
        """Returns the ids of the solutions among these messages."""
        sql = f"SELECT m.id FROM log m CROSS JOIN reactions r WHERE m.id IN [$1] AND {_SAME} AND {_STANDS}"
        return set(await tx.column(sql, list(among)))

    @reads
    async def copies(self, tx: Tx, place: Place, external_id: str, *, in_threads: bool = False) -> list[Message]:
        """Finds a message, which is stored twice if it is a thread's root. `in_threads` also searches the channel's."""
        found = await rows.select(tx, _OF_MESSAGE, place.homes(external_id), external_id)
        if found or not in_threads:
            return found
        threads = "SELECT session FROM sessions WHERE server = $1 AND channel = $2"
        return await rows.select(
            tx, f"session IN ({threads}) AND external_id = $3", place.server, place.channel, external_id
        )

    @reads
    async def edit_times(self, tx: Tx, ids: Collection[int]) -> dict[int, float]:
        """Leaves out the messages that were never edited."""
        return dict(await tx.rows("SELECT id, edited FROM log WHERE id IN [$1] AND edited > 0", list(ids)))

    @reads
    async def on(self, tx: Tx, session: str, external_ids: Sequence[str], before: float) -> set[tuple[str, Reaction]]:
        """Returns the reactions that were stored before a time, and that the platform should show."""
        found = await tx.rows(
            "SELECT external_id, kind, member FROM reactions WHERE session = $1 AND external_id IN [$2] AND time < $3 "
            "AND by_command = 0",
            session, list(external_ids), before,
        )  # fmt: skip
        return {(external_id, Reaction(kind, member)) for external_id, kind, member in found}

    @reads
    async def by_member(self, tx: Tx, server: str, member: str) -> list[dict[str, object]]:
        sql = "SELECT session, external_id, kind, time FROM reactions WHERE server = $1 AND member = $2 ORDER BY time"
        found = await tx.rows(sql, server, member)
        return [dict(zip(("session", "id", "kind", "time"), row, strict=True)) for row in found]

    @writes_to_server
    async def add(self, tx: Tx, server: str, mark: Mark, entry: AuditEntry, *, by_command: bool = False) -> bool:
        """Returns False if the member has opted out, or the message was edited or erased meanwhile."""
        kind, member = mark.reaction
        if not (await may_store(tx, server, member, entry.time) and await rows.all_visible(tx, mark.copies)):
            return False
        newer = "UPDATE SET edited = excluded.edited, time = excluded.time WHERE reactions.edited < excluded.edited"
        if await tx.run(f"{_ADD} {newer}", list(mark.copies), member, kind, entry.time, int(by_command)):
            await ledger.record(tx, server, entry)
        return True

    @writes_to_server
    async def add_past(self, tx: Tx, server: str, marks: Sequence[tuple[Mark, float]], now: float) -> None:
        """Each mark comes with the time of its message, since the platforms do not tell when it was made."""
        for (copies, (kind, member)), time in marks:
            if await may_store(tx, server, member, time):
                await tx.run(f"{_ADD} NOTHING", list(copies), member, kind, now, 0)

    @writes_to_server
    async def remove(
        self, tx: Tx, server: str, copies: Sequence[Message], kind: ReactionKind | None, member: str = "",
        entry: AuditEntry | None = None, *, commands_too: bool = True,
    ) -> bool:  # fmt: skip
        """Removes one member's reactions or everybody's, of one kind or of all. Returns False if there were none."""
        gone = await tx.run(
            f"DELETE FROM reactions WHERE {_OF_MESSAGE} AND $3 IN ('', kind) AND $4 IN ('', member) "
            "AND by_command <= $5",
            [one.session for one in copies], copies[0].external_id, kind or "", member, int(commands_too),
        )  # fmt: skip
        if gone and entry:
            await ledger.record(tx, server, entry)
        return bool(gone)

    @writes_to_server
    async def forget(self, tx: Tx, server: str, member: str) -> None:
        await tx.run("DELETE FROM reactions WHERE server = $1 AND member = $2", server, member)
        await tx.run("UPDATE outbox SET member = '' WHERE server = $1 AND member = $2", server, member)
