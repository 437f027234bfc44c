"""Reads drafts, and ends those that are not to be posted."""

import json
from collections.abc import Collection, Sequence

from bot.domain.drafts import DRAFT, DRAFT_DAYS, Cause, Choice, Draft, DraftTexts
from bot.domain.messages import APP_MARK, Message, Said
from bot.domain.places import Place
from bot.domain.records import AuditEntry
from storage.engine.database import Tables, Tx, as_method, reads, writes, writes_to_server
from storage.tables import erased_sources, ledger, outbox, text_slots

_LIFE = DRAFT_DAYS * 86_400
_AT_ONCE = 500


async def _read(tx: Tx, condition: str, *parameters: object) -> Draft | None:
    found = await tx.rows(
        "SELECT id, server, session, question_id, created, state, member, sources, "
        f"(SELECT body FROM texts WHERE texts.id = slot) FROM drafts WHERE {condition}",
        *parameters,
    )
    if not found:
        return None
    *head, sources, texts = found[0]
    return Draft._make([*head, json.loads(sources), DraftTexts(*json.loads(texts or "[]"))])


async def drop_texts(tx: Tx, ids: Sequence[str]) -> None:
    await text_slots.drop(tx, await tx.column("SELECT slot FROM drafts WHERE id IN [$1]", ids))
    await tx.run("UPDATE drafts SET slot = NULL, sources = '[]' WHERE id IN [$1]", ids)
    await tx.run("DELETE FROM draft_sources WHERE draft IN [$1]", ids)


async def settle(tx: Tx, ids: Sequence[str], state: Choice | Cause, member: str = "") -> list[str]:
    """Ends the wait of those drafts that still wait, and returns them. Their posts for staff then say so."""
    sql = "UPDATE drafts SET state = $2, member = $3 WHERE id IN [$1] AND state = 'waiting' RETURNING id, server"
    settled = dict(await tx.rows(sql, ids, state, member))
    for draft, server in settled.items():
        await outbox.renew(tx, server, DRAFT, draft)
    return list(settled)


async def forget(tx: Tx, messages: Collection[int]) -> None:
    if ids := await tx.column("SELECT DISTINCT draft FROM draft_sources WHERE message IN [$1]", list(messages)):
        await settle(tx, ids, "erased")
        await drop_texts(tx, ids)


async def follow_title(tx: Tx, old: int, new: int, said: Said) -> None:
    """Keeps the drafts of a message that has only gained a title, as it does when somebody opens a thread on it."""
    resting = "SELECT id, sources FROM drafts WHERE id IN (SELECT draft FROM draft_sources WHERE message = $1)"
    if not (said.title and (found := await tx.rows(resting, old))):
        return
    if await tx.value("SELECT text FROM messages WHERE id = $1", old) != said.with_title("").full_text():
        return
    for draft, sources in found:
        moved = [(kind, new if number == old else number) for kind, number in json.loads(sources)]
        await tx.run("UPDATE drafts SET sources = $2 WHERE id = $1", draft, json.dumps(moved))
    await tx.run("UPDATE draft_sources SET message = $2 WHERE message = $1", old, new)


async def _end(tx: Tx, server: str, draft: str, state: Choice | Cause, entry: AuditEntry | None = None) -> bool:
    """Returns False if the draft waits no more."""
    if not await settle(tx, [draft], state, entry.actor_id if entry else ""):
        return False
    await drop_texts(tx, [draft])
    if entry:
        await ledger.record(tx, server, entry)
    return True


class Drafts(Tables):
    end = writes_to_server(as_method(_end))

    @reads
    async def get(self, tx: Tx, server: str, draft: str) -> Draft | None:
        return await _read(tx, "id = $1 AND server = $2", draft, server)

    @reads
    async def approved(self, tx: Tx, session: str, question_id: str) -> Draft | None:
        return await _read(
            tx, "session = $1 AND question_id = $2 AND state IN ('posted', 'edited')", session, question_id
        )

    @reads
    async def refused_at(self, tx: Tx, server: str) -> float:
        """Returns when the server's last draft was written if the staff channel would not take it, or else 0."""
        sql = "SELECT CASE WHEN state = 'failed' AND post = '' THEN created END FROM outbox"
        last = "WHERE server = $1 AND kind = $2 ORDER BY created DESC LIMIT 1"
        return float(await tx.value(f"{sql} {last}", server, DRAFT) or 0)

    @writes_to_server
    async def finish(self, tx: Tx, server: str, draft: str, went_up: bool) -> None:
        """Takes the texts of an approved draft. If it did not go up after all, its post for staff says so."""
        await drop_texts(tx, [draft])
        if not went_up:
            await tx.run("UPDATE drafts SET state = 'failed' WHERE id = $1", draft)
            await outbox.renew(tx, server, DRAFT, draft)

    @reads
    async def has_answer(self, tx: Tx, place: Place, question: Message) -> bool:
        """Says whether anybody but the asker or an app has replied to the question, or written in its thread."""
        homes = place.homes(question.external_id)
        threads = [one for one in homes if one != place.channel]
        return bool(await tx.value(
            "SELECT 1 FROM messages WHERE session IN [$1] AND position >= $2 AND hidden = 0 AND role <> 'note' "
            "AND author_id <> $3 AND (reply_to = $4 OR session IN [$5]) "
            "AND (role = 'assistant' OR speaker NOT LIKE $6) "
            "UNION ALL SELECT 1 FROM sessions WHERE session IN [$5] AND unread > $2 LIMIT 1",
            homes, question.position, question.author_id, question.external_id, threads, APP_MARK + "%",
        ))  # fmt: skip

    @reads
    async def first_row(self, tx: Tx, question: Message) -> int:
        """Returns the row of the log that held the question when it was asked, since a title gives it a new one."""
        return min([question.id, *(number for number, _ in await erased_sources.versions(tx, [question.id]))])

    @reads
    async def overruled_since(self, tx: Tx, messages: Sequence[Message], pools: Sequence[str], row: int) -> bool:
        """Says whether a correction in these pools, which is newer than that row of the log, overrules a message."""
        return bool(await tx.value(
            "SELECT 1 FROM overruled o CROSS JOIN log a WHERE o.message IN [$1] AND a.id = o.answer AND a.hidden = 0 "
            "AND a.id > $3 AND a.pool || '' IN [$2] LIMIT 1",
            [one.id for one in messages], list(pools), row,
        ))  # fmt: skip

    @writes
    async def expire(self, tx: Tx, now: float) -> bool:
        """Ends some old drafts, and deletes the rows of those that ended long ago. Returns whether more may be left."""
        old = "SELECT id, server FROM drafts WHERE created < $1"
        stale = await tx.rows(f"{old} AND slot IS NOT NULL LIMIT {_AT_ONCE}", now - _LIFE)
        ended = await tx.rows(f"{old} AND slot IS NULL LIMIT {_AT_ONCE}", now - 4 * _LIFE)
        for server in sorted({row[1] for row in (*stale, *ended)}):
            await tx.lock(server)
        if ids := [row[0] for row in stale]:
            await settle(tx, ids, "expired")
            await drop_texts(tx, ids)
        for draft, server in ended:
            if not (owed := await outbox.get(tx, server, DRAFT, draft)) or owed.state != "waiting":
                await tx.run("DELETE FROM drafts WHERE id = $1", draft)
                sql = "DELETE FROM outbox WHERE server = $1 AND kind = $2 AND session = '' AND subject = $3"
                await tx.run(sql, server, DRAFT, draft)
        return len(stale) == _AT_ONCE
