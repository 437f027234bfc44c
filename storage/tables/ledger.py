"""Usage and the audit log: ids and numbers, never message text."""

from bot.domain.records import AuditEntry, CallUsage, Spending
from storage.engine.database import Tables, Tx, as_method, reads, writes


async def charge(tx: Tx, usage: CallUsage) -> None:
    await tx.run(
        "INSERT INTO usage VALUES ($1, $2, $3, $4, $5, 1, $6, $7) "
        "ON CONFLICT (server, day, member, purpose, model) DO UPDATE SET calls = usage.calls + 1, "
        "prompt_tokens = usage.prompt_tokens + $6, completion_tokens = usage.completion_tokens + $7",
        usage.server, usage.day, usage.member, usage.purpose, usage.model, usage.prompt_tokens, usage.completion_tokens,
    )  # fmt: skip


async def record(tx: Tx, server: str, entry: AuditEntry) -> None:
    sql = "INSERT INTO audit (server, time, actor_id, action, target) VALUES ($1, $2, $3, $4, $5)"
    await tx.run(sql, server, *entry)


class Ledger(Tables):
    charge = writes(as_method(charge))

    @reads
    async def spent(self, tx: Tx, server: str, day: str) -> int:
        """A later day counts too: there is one only if the time zone was just turned back."""
        sql = "SELECT sum(prompt_tokens + completion_tokens) FROM usage WHERE server = $1 AND day >= $2"
        return int(await tx.value(sql, server, day) or 0)

    @reads
    async def spending(self, tx: Tx, server: str, since_day: str = "", member: str | None = None) -> list[Spending]:
        sql = f"SELECT {', '.join(Spending._fields)} FROM usage WHERE server = $1 AND day >= $2 ORDER BY day DESC"
        found = map(Spending._make, await tx.rows(sql, server, since_day))
        return [row for row in found if member in (None, row.member)]

    @reads
    async def audit_entries(self, tx: Tx, server: str, limit: int) -> list[AuditEntry]:
        """Newest first."""
        sql = f"SELECT {', '.join(AuditEntry._fields)} FROM audit WHERE server = $1 ORDER BY id DESC LIMIT $2"
        return list(map(AuditEntry._make, await tx.rows(sql, server, limit)))
