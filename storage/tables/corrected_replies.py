"""Puts a correction in the place of a wrong reply, in one transaction."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from bot.domain.errors import InputError
from bot.domain.messages import Author, Count, Message, Said
from bot.domain.official_answers import QUESTION, Added
from bot.domain.places import Place
from bot.domain.records import JobsDue
from storage.engine.database import Tables, Tx, as_method, reads, writes_to_server
from storage.erasure import hiding
from storage.search import keywords
from storage.tables import corrections, history, log, official_answers, reactions, rows
from storage.tables.corrections import Overruled

_COMMON_FROM = 60  # A word that so many messages hold does not tell a repeat.
_MOST_WORDS, _MOST_REPLIES, _MOST_SHOWN = 100, 50, 2000


class Correcting(NamedTuple):
    reply: Message
    asked: Sequence[Message]  # The last is the reply's question, and those before it give its topic.
    question: str
    answer: Said
    overruled: Sequence[Overruled]
    action: str = "correct a reply of mine"  # The audit log gets this.


async def _author(tx: Tx, message: Message) -> Author:
    name = await tx.value("SELECT author FROM messages WHERE id = $1", message.id)
    own = message.role == "assistant"
    return Author(message.author_id, name, own, own)


async def _number_of_correction(tx: Tx, reply: int) -> int:
    """Only a corrected reply counts as edited, and it cites its official answer alone."""
    number = await tx.value(
        "SELECT o.number FROM log r JOIN sources s ON s.reply = r.id JOIN official_answers o ON o.session = s.session "
        "WHERE r.id = $1 AND r.edited > 0 AND s.kind = 'cited'",
        reply,
    )
    return int(number or 0)


async def link_copy(tx: Tx, copy: Message, kind: str, session: str, ids: Sequence[int]) -> None:
    """Erasure follows these rows from a message to its copy."""
    listed = json.dumps(list(ids))
    await tx.run(
        "INSERT INTO sources VALUES ($1, $2, $3, $4, $5, $6)", copy.id, kind, session, min(ids), max(ids), listed
    )


async def correct(tx: Tx, place: Place, change: Correcting, count: Count, jobs_due: JobsDue) -> tuple[Added, list[str]]:
    """Returns the official answer, and the ids of the reply's posts."""
    reply, (*earlier, asked), answer = change.reply, change.asked, change.answer
    if not await rows.all_visible(tx, [reply.id, *(one.id for one in change.asked)]):
        raise InputError("that reply or its question has just changed, so try again; nothing was changed")
    question = Said(asked.external_id, await _author(tx, asked), change.question, asked.time)
    added = await official_answers.add(
        tx, place, question, answer, count, asked_in=asked.session, action=change.action,
        number=await _number_of_correction(tx, reply.id),
    )  # fmt: skip
    home, right = added.place.session, added.answer
    if earlier and (copy := await history.find(tx, home, QUESTION)):
        await link_copy(tx, copy, "quoted", asked.session, [one.id for one in earlier])
    await corrections.keep(tx, right.id, change.overruled)
    said = replace(answer, id=reply.external_id, author=await _author(tx, reply), reply_to=reply.reply_to)
    await tx.run("UPDATE log SET external_id = NULL WHERE id = $1", reply.id)
    (new,) = await log.append(
        tx, place, [(replace(said, time=reply.time, edited=answer.time), "assistant")], "own", count,
        position=reply.position, chunk=reply.chunk,
    )  # fmt: skip
    await link_copy(tx, new, "cited", home, [right.id])
    await tx.run(  # The reply now holds the words of its corrector, who may be ignored.
        "INSERT INTO ignored_replies SELECT m.server, m.id, m.position, i.author_id FROM log m "
        "JOIN ignored_members i ON i.server = m.server WHERE m.id = $1 AND i.author_id = $2 ON CONFLICT DO NOTHING",
        new.id, answer.author.id,
    )  # fmt: skip
    sql = "UPDATE parts SET message = $2 WHERE message = $1 RETURNING external_id"
    parts = await tx.column(sql, reply.id, new.id)
    await hiding.hide_reply(tx, place.server, reply.id, jobs_due)
    return added, [reply.external_id, *sorted(parts, key=lambda id: (len(id), id))]


class CorrectedReplies(Tables):
    correct = writes_to_server(as_method(correct))

    @writes_to_server
    async def set_posts(self, tx: Tx, place: Place, post_ids: Sequence[str]) -> None:
        """Records which posts now show a reply, so that deleting one of the others does not erase it."""
        reply = await history.find(tx, place.session, post_ids[0])
        if not reply:
            return await log.tombstone(tx, place.session, post_ids)
        old = await tx.column("DELETE FROM parts WHERE message = $1 RETURNING external_id", reply.id)
        dropped = [post for post in old if post not in post_ids]
        await log.tombstone(tx, place.session, dropped)
        await reactions.drop(tx, [(place.session, post) for post in dropped])
        sql = "INSERT INTO parts VALUES ($1, $2, $3) ON CONFLICT DO NOTHING"
        return await tx.run_many(sql, [(place.session, post, reply.id) for post in post_ids[1:]])

    @reads
    async def shown_to(self, tx: Tx, reply: int) -> list[Message]:
        """Returns the messages that a reply's prompt held, or took facts from. Of a long run it gives the end."""
        found: list[Message] = []
        sql = "SELECT session, first_id, last_id, ids FROM sources WHERE reply = $1 AND kind <> 'batch'"
        for session, first, last, ids in await tx.rows(sql, reply):
            run = f"m.session = $1 AND m.id BETWEEN $2 AND $3 ORDER BY m.position DESC LIMIT {_MOST_SHOWN}"
            found += await (rows.visible(tx, json.loads(ids)) if ids else rows.select(tx, run, session, first, last))
        return found

    @reads
    async def holding(self, tx: Tx, server: str, words: Sequence[str]) -> dict[str, list[int]]:
        """Returns the messages that hold each of these words, for the rare ones."""
        found = {word: await keywords.holders(tx, server, word, _COMMON_FROM) for word in words[:_MOST_WORDS]}
        return {word: ids for word, ids in found.items() if len(ids) < _COMMON_FROM}

    @reads
    async def citing(self, tx: Tx, sources: Sequence[Message]) -> list[tuple[Message, str]]:
        """Returns the latest replies that cite one of these, each with its question."""
        found: set[int] = set()
        for source in sources:
            listed = await tx.rows(
                "SELECT reply, ids FROM sources WHERE session = $1 AND last_id >= $2 AND first_id <= $2 "
                f"AND kind = 'cited' ORDER BY reply DESC LIMIT {_MOST_REPLIES}",
                source.session, source.id,
            )  # fmt: skip
            found.update(reply for reply, ids in listed if source.id in json.loads(ids))
        replies = await rows.visible(tx, list(found))
        asked = [await history.find(tx, reply.session, reply.reply_to or "") for reply in replies]
        return [(reply, question.text) for reply, question in zip(replies, asked, strict=True) if question]
