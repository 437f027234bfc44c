"""The posts that the bot owes. A row holds no text, since its post is built when it is sent."""

from collections.abc import Collection

from bot.domain.outbox import Owed, State
from bot.domain.places import Place
from storage.engine.database import Tables, Tx, as_method, reads, writes

_COLUMNS = ", ".join(Owed._fields)
_ROW = "server = $1 AND kind = $2 AND session = $3 AND subject = $4"


async def add(tx: Tx, server: str, kind: str, subject: str, now: float, session: str = "", member: str = "") -> bool:
    """Returns False if this post was owed before. With a `session`, the subject is a message, and it goes with that."""
    sql = "INSERT INTO outbox (server, kind, session, subject, created, member) VALUES ($1, $2, $3, $4, $5, $6)"
    return bool(await tx.run(f"{sql} ON CONFLICT DO NOTHING", server, kind, session, subject, now, member))


async def renew(tx: Tx, server: str, kind: str, subject: str, session: str = "") -> None:
    """Has the post built again. If it has been sent, it is changed in place."""
    sql = f"UPDATE outbox SET state = 'waiting', version = version + 1, failures = 0, due = 0 WHERE {_ROW}"
    await tx.run(sql, server, kind, session, subject)


async def get(tx: Tx, server: str, kind: str, subject: str, session: str = "") -> Owed | None:
    found = await tx.rows(f"SELECT {_COLUMNS} FROM outbox WHERE {_ROW}", server, kind, session, subject)
    return Owed(*found[0]) if found else None


async def drop(tx: Tx, messages: Collection[tuple[str, str]]) -> None:
    await tx.run_many("DELETE FROM outbox WHERE session = $1 AND subject = $2", messages)


class Outbox(Tables):
    add = writes(as_method(add))
    renew = writes(as_method(renew))
    get = reads(as_method(get))

    @reads
    async def without(self, tx: Tx, servers: Collection[str], kind: str, subject: str) -> set[str]:
        """Returns those of these servers that have never been owed this post."""
        sql = "SELECT server FROM outbox WHERE server IN [$1] AND kind = $2 AND session = '' AND subject = $3"
        return set(servers).difference(await tx.column(sql, list(servers), kind, subject))

    @reads
    async def due(self, tx: Tx, now: float) -> list[Owed]:
        sql = f"SELECT {_COLUMNS} FROM outbox WHERE state = 'waiting' AND due <= $1"
        found = await tx.rows(f"{sql} AND server NOT IN (SELECT server FROM removals) ORDER BY due", now)
        return sorted((Owed(*row) for row in found), key=lambda owed: owed.created)

    @writes
    async def begin(self, tx: Tx, owed: Owed, place: Place) -> bool:
        """Records where the post is about to go. Returns False if the row has been erased or renewed."""
        sql = f"UPDATE outbox SET target = $5, parent = $6 WHERE {_ROW} AND version = $7"
        return bool(await tx.run(sql, *owed[:4], place.session, place.parent or "", owed.version))

    @writes
    async def end(self, tx: Tx, owed: Owed, state: State, post: str) -> None:
        sql = f"UPDATE outbox SET post = $5, state = CASE version WHEN $6 THEN $7 ELSE state END WHERE {_ROW}"
        await tx.run(sql, *owed[:4], post, owed.version, state)

    @writes
    async def put_off(self, tx: Tx, owed: Owed, due: float) -> None:
        await tx.run(f"UPDATE outbox SET failures = failures + 1, due = $5 WHERE {_ROW}", *owed[:4], due)
