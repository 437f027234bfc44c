"""The members whom a server ignores, and the bot's replies that repeat them."""

from bot.domain.audience import Reach
from bot.domain.messages import Message
from bot.domain.records import AuditEntry, JobsDue, Selection
from storage.engine.database import Tables, Tx, as_method, reads, writes_to_server
from storage.erasure.dependents import Dependents
from storage.tables import jobs, ledger


async def of_server(tx: Tx, server: str) -> dict[str, float]:
    """Returns since when each member has been ignored, the earliest first."""
    return dict(await tx.rows("SELECT author_id, since FROM ignored_members WHERE server = $1 ORDER BY since", server))


async def _renew_summaries(tx: Tx, server: str, member: str, jobs_due: JobsDue) -> None:
    sql = "SELECT DISTINCT session FROM log WHERE server = $1 AND author_id = $2 AND role <> 'assistant' AND chunk > 0"
    await jobs.wake(tx, await tx.column(sql, server, member), jobs_due)


class Ignored(Tables):
    of_server = reads(as_method(of_server))

    async def add(self, server: str, member: str, entry: AuditEntry, jobs_due: JobsDue) -> bool:
        """Returns False if the member was ignored already. Replies are judged as if the member's words were deleted."""
        found, newest = await self._search(server, member)
        return await self._add(server, member, found, newest, entry, jobs_due)

    @reads
    async def _search(self, tx: Tx, server: str, member: str) -> tuple[list[Dependents], int]:
        newest = int(await tx.value("SELECT max(id) FROM log") or 0)
        selections = [Selection(server, author_id=member)]
        if forwards := await tx.rows(
            "SELECT m.session, m.external_id FROM passages p CROSS JOIN log m WHERE p.server = $1 AND p.author_id = $2 "
            "AND p.number > 0 AND m.id = p.message AND m.hidden = 0 AND m.author_id <> $2",
            server, member,
        ):  # fmt: skip
            sessions, ids = (tuple(set(column)) for column in zip(*forwards, strict=True))
            selections.append(Selection(server, sessions=sessions, external_ids=ids))
        found = [Dependents(selection, thorough=False) for selection in selections]
        for dependents in found:
            await dependents.extend(tx)
        return found, newest

    @writes_to_server
    async def _add(
        self, tx: Tx, server: str, member: str, found: list[Dependents], after: int, entry: AuditEntry,
        jobs_due: JobsDue,
    ) -> bool:  # fmt: skip
        sql = "INSERT INTO ignored_members VALUES ($1, $2, $3) ON CONFLICT DO NOTHING"
        if not await tx.run(sql, server, member, entry.time):
            return False
        for dependents in found:
            await dependents.extend(tx, after)
        await tx.run(
            "INSERT INTO ignored_replies SELECT server, id, position, CAST($2 AS TEXT) FROM log "
            "WHERE id IN [$1] AND role = 'assistant' ON CONFLICT DO NOTHING",
            [number for one in found for number in one.ids - one.selected], member,
        )  # fmt: skip
        await _renew_summaries(tx, server, member, jobs_due)
        await ledger.record(tx, server, entry)
        return True

    @writes_to_server
    async def remove(self, tx: Tx, server: str, member: str, entry: AuditEntry, jobs_due: JobsDue) -> bool:
        if not await tx.run("DELETE FROM ignored_members WHERE server = $1 AND author_id = $2", server, member):
            return False
        await tx.run("DELETE FROM ignored_replies WHERE server = $1 AND author_id = $2", server, member)
        await _renew_summaries(tx, server, member, jobs_due)
        await ledger.record(tx, server, entry)
        return True

    @reads
    async def is_repeated_by(self, tx: Tx, reply: Message, reach: Reach) -> bool:
        sql = "SELECT 1 FROM ignored_replies WHERE server = $1 AND message = $2 AND position = $3 AND author_id IN [$4]"
        return bool(await tx.value(sql, reach.server, reply.id, reply.position, list(reach.ignored)))
