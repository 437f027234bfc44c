"""Admins' settings. They are read at every turn, so that a change holds in all processes at once."""

from bot.domain.places import Place
from bot.domain.records import AuditEntry, Settings, Stored
from storage.engine.database import Tables, Tx, as_method, reads, reads_briefly, writes_to_server
from storage.tables import ledger, servers


async def settings_at(tx: Tx, place: Place) -> Settings:
    found = await tx.rows(
        "SELECT channel, name, value FROM settings WHERE server = $1 AND (channel IN ('', $2) OR name = 'retention')",
        place.server,
        place.channel,
    )
    return Settings(
        tuple((name, value) for channel, name, value in found if not channel),
        tuple((name, value) for channel, name, value in found if channel == place.channel),
        any(name == "retention" for _, name, _ in found),
    )


class StoredSettings(Tables):
    at = reads_briefly(as_method(settings_at))

    @reads
    async def values(self, tx: Tx, server: str, name: str) -> dict[str, str]:
        """Returns one setting's value in each channel. The server's own value has the empty key."""
        sql = "SELECT channel, value FROM settings WHERE server = $1 AND name = $2"
        return dict(await tx.rows(sql, server, name))

    @reads
    async def servers_with(self, tx: Tx, name: str) -> list[str]:
        return await tx.column("SELECT DISTINCT server FROM settings WHERE name = $1", name)

    @reads
    async def of_servers_with(self, tx: Tx, name: str, wanted: str) -> dict[str, Stored]:
        """Returns the setting `wanted`, where it is stored, of each server that has the setting `name`."""
        found = await tx.rows(
            "SELECT s.server, w.value FROM settings s LEFT JOIN settings w "
            "ON w.server = s.server AND w.channel = '' AND w.name = $2 WHERE s.name = $1",
            name,
            wanted,
        )
        return {server: () if value is None else ((wanted, value),) for server, value in found}

    @writes_to_server
    async def change(self, tx: Tx, server: str, channel: str, name: str, value: str | None, entry: AuditEntry) -> None:
        await tx.run("DELETE FROM settings WHERE server = $1 AND channel = $2 AND name = $3", server, channel, name)
        if value is not None:
            await tx.run("INSERT INTO settings VALUES ($1, $2, $3, $4)", server, channel, name, value)
        if name in ("listen", "respond", "follow-up"):  # No gap may reach back to when less was stored or answered.
            await servers.mark_heard(tx, [server], entry.time)
        await ledger.record(tx, server, entry)
