"""What members say of the bot's replies: ratings, `solved`, and calls for a person."""

from typing import NamedTuple

from bot.domain.messages import Message
from bot.domain.outbox import CALL, NOTE, OFFER
from bot.domain.places import Place
from storage.engine.database import Tables, Tx, reads, writes, writes_to_server
from storage.tables import members, outbox, reactions, rows

_HOUR = 3600
# So many posts of one kind an hour can one member cause, and a whole server. Ratings leave room for calls.
_FOR_RATINGS, _FOR_CALLS = (3, 20), (6, 60)
_IN_CHANNEL = "SELECT session FROM sessions WHERE server = $1 AND channel = $2"


class Reply(NamedTuple):
    message: Message
    place: Place
    asker: str  # This is empty for a digest.


class Verdict(NamedTuple):
    rated_down: bool
    called: bool


async def _reply(tx: Tx, condition: str, *parameters: object) -> Reply | None:
    for message in await rows.select(tx, f"m.role = 'assistant' AND {condition}", *parameters):
        sql = "SELECT author_id FROM log WHERE session = $1 AND external_id = $2 AND hidden = 0"
        asker = await tx.value(sql, message.session, message.reply_to or "")
        return Reply(message, (await rows.places(tx, "session = $1", message.session))[0], asker or "")
    return None


async def _owe(tx: Tx, kind: str, reply: Message, member: str, now: float, most: tuple[int, int]) -> bool:
    """Returns False if there have been too many. A post that was dropped or refused before is tried again."""
    server = Place(reply.session).server
    if owed := await outbox.get(tx, server, kind, reply.external_id, reply.session):
        if owed.state in ("dropped", "failed"):
            await outbox.renew(tx, server, kind, reply.external_id, reply.session)
        return True
    sql = "SELECT member FROM outbox WHERE server = $1 AND kind = $2 AND created > $3"
    causes = await tx.column(sql, server, kind, now - _HOUR)
    if causes.count(member) >= most[0] or len(causes) >= most[1]:
        return False
    member = "" if await members.opted_out(tx, server, member) else member
    return await outbox.add(tx, server, kind, reply.external_id, now, reply.session, member)


class Desk(Tables):
    @reads
    async def reply(self, tx: Tx, place: Place, post_id: str) -> Reply | None:
        """Finds a reply by any of its posts. Slack may name only the channel of a post that is in a thread."""
        homes = "SELECT session FROM sessions WHERE session IN ($1, $2)"
        where = place.session, place.channel
        if place.kind.thread_in_channel_id:
            homes, where = _IN_CHANNEL, (place.server, place.channel)
        its = f"session IN ({homes}) AND external_id = $3"
        return await _reply(tx, its, *where, post_id) or await _reply(
            tx, f"m.id IN (SELECT message FROM parts WHERE {its})", *where, post_id
        )

    @reads
    async def is_answering(self, tx: Tx, place: Place) -> bool:
        """Says whether a post in this channel may belong to a reply that is not yet known by its posts."""
        sql = "SELECT 1 FROM turns t CROSS JOIN sessions s WHERE s.session = t.session AND $1 IN (s.session, s.channel)"
        return bool(await tx.value(f"{sql} LIMIT 1", place.channel))

    @reads
    async def verdict(self, tx: Tx, server: str, session: str, post_id: str) -> Verdict:
        sql = "SELECT 1 FROM ratings WHERE server = $1 AND session = $2 AND external_id = $3 AND kind = 'down' LIMIT 1"
        called = await outbox.get(tx, server, CALL, post_id, session)
        return Verdict(bool(await tx.value(sql, server, session, post_id)), bool(called))

    @reads
    async def noted_in(self, tx: Tx, server: str, post_id: str) -> str:
        """Returns the session of a reply that staff were told of."""
        sql = "SELECT session FROM outbox WHERE server = $1 AND kind = $2 AND subject = $3"
        return str(await tx.value(sql, server, NOTE, post_id) or "")

    @writes_to_server
    async def rate(
        self, tx: Tx, server: str, reply: Message, post_id: str, kind: str, member: str, now: float, *, tell: bool
    ) -> bool:
        """Returns False if it is not stored. With `tell`, staff are owed a note."""
        sql = "SELECT 1 FROM ignored_members WHERE server = $1 AND author_id = $2"
        if not (await reactions.may_store(tx, server, member, now) and await rows.all_visible(tx, [reply.id])):
            return False
        await tx.run(
            "INSERT INTO reactions VALUES ($1, $2, $3, $4, $5, 0, $6, $7) ON CONFLICT DO NOTHING",
            server, reply.session, post_id, member, kind, now, int(kind == "solved"),
        )  # fmt: skip
        if tell and not await tx.value(sql, server, member):
            await _owe(tx, NOTE, reply, member, now, _FOR_RATINGS)
        return True

    @writes_to_server
    async def unrate(self, tx: Tx, server: str, session: str, post_id: str, kinds: list[str], member: str) -> None:
        """Without a member, everybody's ratings go."""
        sql = "DELETE FROM reactions WHERE session = $1 AND external_id = $2 AND kind IN [$3] AND $4 IN ('', member)"
        await tx.run(sql, session, post_id, kinds, member)

    @writes_to_server
    async def call(self, tx: Tx, server: str, reply: Message, member: str, now: float, *, tell: bool) -> bool | None:
        """Says whether this is the reply's first call. Returns None if there are too many, or the reply is gone."""
        row = reply.external_id, reply.session
        first, noted = not await outbox.get(tx, server, CALL, *row), await outbox.get(tx, server, NOTE, *row)
        if not (await rows.all_visible(tx, [reply.id]) and await _owe(tx, CALL, reply, member, now, _FOR_CALLS)):
            return None
        if tell and not noted:
            await outbox.add(tx, server, NOTE, reply.external_id, now, reply.session)
        elif tell and noted and (first or noted.state != "sent"):
            await outbox.renew(tx, server, NOTE, *row)
        return first

    @writes
    async def forget_causes(self, tx: Tx, now: float) -> None:
        """Who caused a post is needed only for the hourly limits."""
        await tx.run("UPDATE outbox SET member = '' WHERE member <> '' AND created < $1", now - _HOUR)

    @writes_to_server
    async def offer(self, tx: Tx, place: Place, member: str, since: float, now: float) -> bool:
        """Owes the member an offer to call a person, if the bot has lately answered them here."""
        sessions = [place.session, place.channel]
        if place.kind.thread_in_channel_id and not place.parent:  # There the bot answers in threads.
            sessions += await tx.column(f"{_IN_CHANNEL} AND active > $3", place.server, place.channel, since)
        asked = "SELECT 1 FROM log q WHERE q.session = m.session AND q.external_id = m.reply_to AND q.author_id = $3"
        latest = (
            "m.id = (SELECT max(m.id) FROM log m WHERE m.session IN [$1] AND m.position > $2 AND m.hidden = 0 "
            f"AND m.role = 'assistant' AND (m.session <> $4 OR $5 IN (m.external_id, m.reply_to)) AND EXISTS ({asked}))"
        )
        reply = await _reply(tx, latest, sessions, since, member, place.parent or "", place.root_id)
        return bool(reply and await _owe(tx, OFFER, reply.message, member, now, _FOR_CALLS))
