"""Members' own choices, and how fast each is asking."""

import json
from collections.abc import Collection, Sequence

from bot.domain.messages import APP_MARK, SOME_MEMBER, Said
from bot.domain.turns import Admission, apply_rate
from storage.engine.database import Tables, Tx, as_method, reads, writes_to_server


async def opted_out(tx: Tx, server: str, author_id: str) -> bool:
    return bool(await tx.value("SELECT opted_out FROM members WHERE server = $1 AND author_id = $2", server, author_id))


async def withheld(tx: Tx, server: str, messages: Sequence[Said]) -> list[Said]:
    """Returns the messages whose author has opted out, or wrote them before an opt-in or a `forget-me`."""
    if not messages:
        return []
    found = await tx.rows(
        "SELECT author_id, opted_out, silent_until FROM members WHERE server = $1 AND author_id IN [$2]",
        server,
        list({said.author.id for said in messages}),
    )
    silent_until = {author: float("inf") if out else until for author, out, until in found if out or until}
    if any(said.author.id == SOME_MEMBER for said in messages):  # An unknown author may be any member.
        sql = "SELECT max(opted_out), max(silent_until) FROM members WHERE server = $1"
        out, until = (await tx.rows(sql, server))[0]
        silent_until[SOME_MEMBER] = float("inf") if out else until or 0
    return [said for said in messages if said.time <= silent_until.get(said.author.id, float("-inf"))]


async def throttle(tx: Tx, server: str, author_id: str, rate: int, now: float) -> Admission | None:
    """Counts a question, unless the member is past their rate."""
    found = await tx.rows("SELECT asked, warned FROM members WHERE server = $1 AND author_id = $2", server, author_id)
    asked, warned = found[0] if found else ("[]", 0.0)
    refusal, times, warned = apply_rate(json.loads(asked), warned, rate, now)
    if refusal is not Admission.RATE_LIMITED_AGAIN:
        await tx.run(
            "INSERT INTO members (server, author_id, asked, warned) VALUES ($1, $2, $3, $4) "
            "ON CONFLICT (server, author_id) DO UPDATE SET asked = $3, warned = $4",
            server, author_id, json.dumps(times), warned,
        )  # fmt: skip
    return refusal


async def silence(tx: Tx, server: str, author_id: str, now: float) -> None:
    """Nothing that the member has said so far will be read back or imported."""
    sql = "INSERT INTO members (server, author_id, silent_until) VALUES ($1, $2, $3) ON CONFLICT (server, author_id)"
    await tx.run(f"{sql} DO UPDATE SET silent_until = $3 WHERE members.silent_until < $3", server, author_id, now)


class Members(Tables):
    opted_out = reads(as_method(opted_out))
    withheld = reads(as_method(withheld))
    throttle = writes_to_server(as_method(throttle))

    @writes_to_server
    async def spare(self, tx: Tx, server: str, author_id: str, rate: int, now: float) -> bool:
        """Counts an unasked reply, if that leaves half of the member's rate for their own questions."""
        sql = "SELECT asked FROM members WHERE server = $1 AND author_id = $2"
        asked = json.loads(await tx.value(sql, server, author_id) or "[]")
        if rate < 2 or apply_rate(asked, 0, rate // 2, now)[0]:
            return False
        return not await throttle(tx, server, author_id, rate, now)

    @reads
    async def named(self, tx: Tx, server: str, name: str) -> set[str]:
        """Finds the members with this name or, if there are none, those with it as one word of their name."""
        sql = "SELECT author_id, (SELECT body FROM texts WHERE id = speaker_slot) FROM speakers WHERE server = $1"
        wanted = name.casefold()
        known = [(id, label.removeprefix(APP_MARK).casefold()) for id, label in await tx.rows(sql, server)]
        exact = {id for id, label in known if wanted in (label, label.partition("#")[0], id.casefold())}
        return exact or {id for id, label in known if wanted in label.partition("#")[0].split()}

    @writes_to_server
    async def choose(self, tx: Tx, server: str, author_id: str, out: bool, now: float) -> None:
        """An opt-in that is run late, after a restart, does not undo what the member chose since."""
        sql = "SELECT 1 FROM members WHERE server = $1 AND author_id = $2 AND opted_out = 1 AND silent_until <= $3"
        if out or await tx.value(sql, server, author_id, now):
            await silence(tx, server, author_id, now)
            sql = "UPDATE members SET opted_out = $3 WHERE server = $1 AND author_id = $2"
            await tx.run(sql, server, author_id, int(out))

    @writes_to_server
    async def leave(self, tx: Tx, server: str, author_id: str, now: float) -> None:
        await silence(tx, server, author_id, now)
        sessions = "SELECT session FROM sessions WHERE server = $1"
        await tx.run(f"DELETE FROM partners WHERE session IN ({sessions}) AND author_id = $2", server, author_id)

    @reads
    async def names(self, tx: Tx, server: str, author_ids: Collection[str]) -> dict[str, str]:
        """A name is known only for a member who has stored messages."""
        sql = (
            "SELECT author_id, (SELECT body FROM texts WHERE id = speaker_slot) FROM speakers "
            "WHERE server = $1 AND author_id IN [$2]"
        )
        return dict(await tx.rows(sql, server, list(author_ids)))
