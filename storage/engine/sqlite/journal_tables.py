"""What the journal keeps, and the triggers that write it there in the transaction that makes the change.

The journal has one row for each key, so it grows no faster than the tables that it follows. Each row carries the
number of its last change. The journal has no migrations: to keep another column of a table, add another entry.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

NUMBER = "(SELECT number FROM journal_mark)"


@dataclass(frozen=True, slots=True)
class Kept:
    """A table of the journal. Column names are separated by spaces."""

    table: str
    key: str
    values: str = ""
    context: str = ""  # These columns are needed to make the row again, and never overwrite it.
    on: tuple[str, ...] = ("INSERT", "UPDATE")
    sampled: str = ""  # Rows that change all the time have no triggers. Those that meet this are copied now and then.
    wanted: str = "true"  # Only rows that meet this are kept. `{row}` stands for the row.
    newer: str = "true"  # A restore overwrites the backup's row only if this holds.

    @property
    def name(self) -> str:
        return f"kept_{self.table}"

    @property
    def columns(self) -> list[str]:
        return f"{self.key} {self.values} {self.context}".split()

    def listed(self, prefix: str = "") -> str:
        return _listed(" ".join(self.columns), prefix)

    def within(self, columns: Collection[str]) -> "Kept":
        """Leaves out the values that an older schema lacks."""
        return replace(self, values=" ".join(name for name in self.values.split() if name in columns))

    def create(self) -> str:
        columns = ", ".join(f"{name} DEFAULT 0" for name in (*self.columns, "gone", "number"))
        key = f"PRIMARY KEY ({_listed(self.key)})"
        return f"CREATE TABLE IF NOT EXISTS journal.{self.name} ({columns}, {key}) WITHOUT ROWID"

    def upsert(self, rows: str, *, always: bool = False) -> str:
        """`rows` gives the columns, then `gone` and `number`. Without `always`, an unchanged row keeps its number."""
        changing = f"{self.values} gone"
        differs = "true" if always else f"({_listed(changing)}) IS NOT ({_listed(changing, 'excluded.')})"
        return (
            f"INSERT INTO {self.name} ({self.listed()}, gone, number) {rows} ON CONFLICT DO UPDATE "
            f"SET ({_listed(changing)}, number) = ({_listed(changing, 'excluded.')}, excluded.number) WHERE {differs}"
        )

    def select(self, number: object) -> str:
        where = self.wanted.format(row=self.table)
        return f"SELECT {self.listed()}, 0, {number} FROM main.{self.table} WHERE {where}"

    def delete_again(self) -> str:
        key = _listed(self.key)
        gone = f"SELECT {key} FROM {self.name} WHERE gone AND number > :since"
        return f"DELETE FROM main.{self.table} WHERE ({key}) IN ({gone})"

    def write_again(self) -> str:
        columns = self.listed()
        update = f"UPDATE SET ({_listed(self.values)}) = ({_listed(self.values, 'excluded.')}) WHERE {self.newer}"
        return (
            f"INSERT INTO main.{self.table} ({columns}) SELECT {columns} FROM {self.name} "
            f"WHERE NOT gone AND number > :since EXCEPT SELECT {columns} FROM main.{self.table} WHERE true "
            f"ON CONFLICT DO {update if self.values else 'NOTHING'}"
        )


def _listed(names: str, prefix: str = "") -> str:
    return ", ".join(prefix + name for name in names.split())


_WITH_DELETIONS = ("INSERT", "UPDATE", "DELETE")
# The marks of refused questions and of health checks erase nothing, and must not cost a second sync to disk.
TOMBSTONES = Kept(
    "tombstones", "session external_id", wanted="{row}.session <> '' AND {row}.external_id NOT LIKE 'refused:%'"
)
FOLLOWED = (
    TOMBSTONES,
    Kept(
        "usage", "server day member purpose model",
        "calls prompt_tokens completion_tokens cached_tokens cache_write_tokens",
        on=(), sampled="day >= date('now', '-2 days')", newer="excluded.calls > usage.calls",
    ),
    Kept("servers", "server", "heard greeted", on=(), sampled="true", newer="excluded.heard >= servers.heard"),
    Kept("edits", "session external_id", "edited", newer="excluded.edited > edits.edited"),
    Kept("wipes", "server channel session", "time", newer="excluded.time > wipes.time"),
    Kept("audit", "server time actor_id action target"),
    Kept(
        "members", "server author_id", "opted_out silent_until",
        wanted="{row}.silent_until > 0", newer="excluded.silent_until >= members.silent_until",
    ),
    Kept("settings", "server channel name", "value", on=_WITH_DELETIONS),
    Kept("sessions", "session", "muted told learned", "server channel pool", on=("UPDATE",)),
    Kept("reactions", "server session external_id member kind", "edited time by_command", on=_WITH_DELETIONS),
    Kept("outbox", "server kind session subject", "created state target parent post", on=_WITH_DELETIONS),
    Kept("ignored_members", "server author_id", "since", on=_WITH_DELETIONS),
    Kept("ignored_replies", "server message position author_id", on=_WITH_DELETIONS),
    Kept("removals", "server", "time", on=_WITH_DELETIONS),
    Kept("own_servers", "server", "since"),
    Kept("answer_numbers", "server", "latest", newer="excluded.latest > answer_numbers.latest"),
)  # fmt: skip
# The database has no table for these events.
_REWRITES = Kept("rewrites", "session external_id")
_MOVES = Kept("moves", "old_channel new_channel")
_DROPS = Kept("drops", "server", "removed")
KEPT = (*FOLLOWED, _REWRITES, _MOVES, _DROPS)


def _record(kept: Kept, values: str, *, gone: int = 0) -> str:
    return kept.upsert(f"VALUES ({values}, {gone}, {NUMBER})", always=True)


def _changes(kept: Kept) -> Iterator[tuple[str, str, list[str]]]:
    watched, wanted = f"{kept.key} {kept.values}", kept.wanted.format(row="new")
    keep = [_record(kept, kept.listed("new."))]
    drop = [_record(kept, _listed(kept.key, "old.") + ", NULL" * len(kept.values.split()), gone=1)]
    if kept is TOMBSTONES:  # An erased message is recorded when it is hidden, so its purge need not write again.
        wanted += " AND NOT EXISTS (SELECT 1 FROM kept_tombstones k WHERE (k.session, k.external_id) = "
        wanted += "(new.session, new.external_id))"
    if "INSERT" in kept.on:
        yield f"INSERT ON main.{kept.table}", wanted, keep
    if "UPDATE" in kept.on:
        changed = f"{wanted} AND ({_listed(watched, 'old.')}) IS NOT ({_listed(watched, 'new.')})"
        yield f"UPDATE OF {_listed(watched)} ON main.{kept.table}", changed, drop * ("DELETE" in kept.on) + keep
    if "DELETE" in kept.on:
        yield f"DELETE ON main.{kept.table}", "true", drop


def triggers(followed: Collection[Kept]) -> Iterator[str]:
    """The triggers are temporary, because only temporary ones may write to another file."""
    by_server = ("usage", "wipes", "audit", "sessions", "servers", "reactions", "answer_numbers", "outbox")
    of_server = [kept for kept in followed if kept.table in by_server]
    found = [
        *(change for kept in followed for change in _changes(kept)),
        (
            "UPDATE OF hidden ON main.log", "new.hidden = 1 AND new.external_id IS NOT NULL",
            [_record(TOMBSTONES, "new.session, new.external_id")],
        ),
        (
            "UPDATE OF external_id ON main.log", "new.hidden = 0 AND new.external_id IS NULL AND old.external_id <> ''",
            [_record(_REWRITES, "old.session, old.external_id")],
        ),
        ("UPDATE OF session ON main.log", "old.pool <> new.pool", [_record(_MOVES, "old.pool, new.pool")]),
        (  # A removed server's row goes last, once all else of the server has gone.
            "DELETE ON main.removals",
            " AND ".join(f"NOT EXISTS (SELECT 1 FROM {t} WHERE server = old.server)" for t in ("sessions", "audit")),
            [*(f"DELETE FROM {kept.name} WHERE server = old.server" for kept in of_server),
             _record(_DROPS, "old.server, old.time")],
        ),
    ]  # fmt: skip
    # Each file counts for itself, so a commit that reached only one of them shows for good.
    count = [f"UPDATE {mark} SET number = number + 1" for mark in ("journal_mark", "kept_mark")]
    for number, (event, condition, steps) in enumerate(found):
        body = "; ".join(count + steps)
        yield f"CREATE TEMP TRIGGER journal_{number} AFTER {event} WHEN {condition} BEGIN {body}; END"
