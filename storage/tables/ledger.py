"""Usage and the audit log: ids and numbers, never message text."""

from collections.abc import Callable, Mapping

from bot.domain.records import FAILED_REPLY, STRANGERS, AuditEntry, CallUsage, Spending
from storage.engine.database import Tables, Tx, as_method, reads, writes

_HOLD_SECONDS = 3600  # No call to a model lasts this long.
_SUMS = Spending._fields[4:]
_CALLS = f"usage WHERE purpose <> '{FAILED_REPLY}' AND server = $1 AND day >= $2"
_CHARGE = (
    f"INSERT INTO usage (server, {', '.join(Spending._fields)}) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) "
    "ON CONFLICT (server, day, member, purpose, model) DO UPDATE SET "
    + ", ".join(f"{column} = usage.{column} + excluded.{column}" for column in _SUMS)
)


async def charge(tx: Tx, usage: CallUsage) -> None:
    for payer, row in usage.rows():
        await tx.run(_CHARGE, payer, *row)
    if usage.hold:
        await tx.run("DELETE FROM held_tokens WHERE hold = $1", usage.hold)


async def spent(tx: Tx, payer: str, day: str, member: str, now: float) -> list[Spending]:
    """Sums the spending by model, with the calls under way. The member's is kept apart from everybody else's.

    A later day counts too: there is one only if the time zone was just turned back. It is one statement, so that it
    cannot miss a call that is charged meanwhile.
    """
    found = await tx.rows(
        f"SELECT member = $3, model, {', '.join(f'sum({column})' for column in _SUMS)} FROM ("
        f"SELECT member, model, {', '.join(_SUMS)} FROM {_CALLS} UNION ALL "
        "SELECT member, model, 1, prompt_tokens, completion_tokens, 0, 0 FROM held_tokens "
        "WHERE server = $1 AND until > $4) AS calls GROUP BY 1, 2",
        payer, day, member, now,
    )  # fmt: skip
    return [Spending(day, member if own else "*", "", model, *map(int, sums)) for own, model, *sums in found]


async def record(tx: Tx, server: str, entry: AuditEntry) -> None:
    sql = "INSERT INTO audit (server, time, actor_id, action, target) VALUES ($1, $2, $3, $4, $5)"
    await tx.run(sql, server, *entry)


class Ledger(Tables):
    charge = writes(as_method(charge))
    spent = reads(as_method(spent))

    @writes
    async def hold(
        self, tx: Tx, name: str, calls: Mapping[str, Spending], now: float, check: Callable[[str, list[Spending]], None]
    ) -> None:
        """Reserves a call with each of its payers, unless `check` raises at what one of them has spent."""
        for payer, call in calls.items():
            await tx.lock(f"budget of {payer}")
            check(payer, await spent(tx, payer, call.day, call.member, now))
            await tx.run(
                "INSERT INTO held_tokens VALUES ($1, $2, $3, $4, $5, $6, $7)",
                name, payer, call.member, call.model, call.prompt_tokens, call.completion_tokens, now + _HOLD_SECONDS,
            )  # fmt: skip
            if payer == STRANGERS:  # Each server has its own record, which goes when the server does.
                await tx.run("DELETE FROM usage WHERE server = $1 AND day < $2", payer, call.day)
            await tx.run("DELETE FROM held_tokens WHERE server = $1 AND until <= $2", payer, now)

    @reads
    async def spending(self, tx: Tx, server: str, since_day: str = "", member: str | None = None) -> list[Spending]:
        sql = f"SELECT {', '.join(Spending._fields)} FROM {_CALLS} ORDER BY day DESC"
        found = map(Spending._make, await tx.rows(sql, server, since_day))
        return [row for row in found if member in (None, row.member)]

    @writes
    async def count_failed_reply(self, tx: Tx, server: str, day: str) -> None:
        await tx.run(_CHARGE, server, *Spending(day, "", FAILED_REPLY, "", 1, 0, 0))

    @reads
    async def failed_replies(self, tx: Tx, server: str, first_day: str, last_day: str) -> int:
        sql = "SELECT sum(calls) FROM usage WHERE server = $1 AND day BETWEEN $2 AND $3 AND purpose = $4"
        return int(await tx.value(sql, server, first_day, last_day, FAILED_REPLY) or 0)

    @reads
    async def has_entry(self, tx: Tx, server: str, action: str, since: float) -> bool:
        """Says whether an action that begins with these words was recorded since that time."""
        sql = "SELECT 1 FROM audit WHERE server = $1 AND action LIKE $2 AND time >= $3 LIMIT 1"
        return bool(await tx.value(sql, server, f"{action} %", since))

    @reads
    async def audit_entries(self, tx: Tx, server: str, limit: int) -> list[AuditEntry]:
        sql = f"SELECT {', '.join(AuditEntry._fields)} FROM audit WHERE server = $1 ORDER BY id DESC LIMIT $2"
        return list(map(AuditEntry._make, await tx.rows(sql, server, limit)))
