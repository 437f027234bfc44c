"""Official answers. Their words are rows of the log, so they are searched, erased and copied as messages are."""

import secrets
from dataclasses import replace

from bot.domain import notices
from bot.domain.errors import InputError
from bot.domain.messages import RECALL_ONLY, Count, Said
from bot.domain.official_answers import ANSWER, QUESTION, Added, OfficialAnswer, question_hash
from bot.domain.places import ANSWERS, DOCUMENTS, Place, knowledge_place, knowledge_pool
from bot.domain.records import AuditEntry, Selection
from storage.engine.database import Tables, Tx, as_method, reads, writes_to_server
from storage.tables import jobs, ledger, log, members, rows, sessions
from storage.tables.rows import ON_A_PLATFORM

_IN_CHANNELS = "SELECT session FROM sessions WHERE server = $1 AND channel IN [$2]"
_HOLDS = "EXISTS (SELECT 1 FROM log WHERE session = official_answers.session AND external_id = $2 AND hidden = 0)"


async def add(
    tx: Tx, place: Place, question: Said | None, answer: Said, count: Count, *, for_server: bool = False,
    asked_in: str = "", action: str = "give an official answer", name: str = "", number: int = 0,
) -> Added:  # fmt: skip
    """Stores an answer for the place's pool, or for its server. The caller must first take the server's lock.

    With `asked_in`, the question is a copy of the message with its id in that session, and goes when that does.
    It replaces the answer with this `number`, or else the one to the same question. The caller erases that afterwards.
    """
    server = place.server
    if await members.opted_out(tx, server, answer.author.id):
        raise InputError(notices.OPTED_OUT)
    owner = server if for_server else (await sessions.ensure(tx, place)).pool
    home = await sessions.ensure(tx, knowledge_place(owner, ANSWERS, name or secrets.token_hex(8)))
    if question and question.author != answer.author and await members.withheld(tx, server, [question]):
        question = None
    key = question_hash(question.text) if question else ""
    old = dict(await tx.rows(
        "UPDATE official_answers SET replaced = 1 WHERE server = $1 AND pool = $2 "
        f"AND {'number' if number else 'question_hash'} = $3 RETURNING session, number",
        server, home.pool, number or key or "none",
    ))  # fmt: skip
    number = min(old.values()) if old else await next_number(tx, server)
    original = (asked_in, question.id) if question and asked_in else ("", "")
    sql = "INSERT INTO official_answers VALUES ($1, $2, $3, $4, 0, $5, $6, $7)"
    await tx.run(sql, home.session, server, home.pool, number, key, *original)
    texts = [Said(QUESTION, question.author, question.text, question.time)] if question else []
    texts.append(replace(answer, id=ANSWER, reply_to=QUESTION))
    # No platform is ever asked about an imported row, and no summary is made of this chunk.
    *_, stored = await log.append(
        tx, home, [(said, "user") for said in texts], "imported", count, position=answer.time, chunk=RECALL_ONLY
    )
    if old:  # What a correction overruled stays overruled.
        await tx.run(
            "INSERT INTO overruled SELECT CAST($2 AS BIGINT), o.message, o.external_id, o.time, o.words FROM log a "
            "JOIN overruled o ON o.answer = a.id WHERE a.session IN [$1] AND a.hidden = 0 ON CONFLICT DO NOTHING",
            list(old), stored.id,
        )  # fmt: skip
    await jobs.wake(tx, [home.session], (("vectors", answer.time),))
    if action:
        await ledger.record(tx, server, AuditEntry(answer.time, answer.author.id, f"{action} (number {number})", owner))
    return Added(number, home, bool(old), stored)


async def next_number(tx: Tx, server: str) -> int:
    sql = "INSERT INTO answer_numbers VALUES ($1, 1) ON CONFLICT (server) DO UPDATE"
    return int(await tx.value(f"{sql} SET latest = answer_numbers.latest + 1 RETURNING latest", server))


async def forget(tx: Tx, homes: list[str]) -> None:
    """Drops what is known of those of these sessions' rows that were just hidden."""
    await tx.run(f"DELETE FROM official_answers WHERE session IN [$1] AND NOT {_HOLDS}", homes, ANSWER)
    sql = "UPDATE official_answers SET question_hash = '', asked_in = '', asked_id = ''"
    await tx.run(f"{sql} WHERE session IN [$1] AND NOT {_HOLDS}", homes, QUESTION)


async def places_in(tx: Tx, selection: Selection) -> list[str]:
    """Returns the selected sessions, or else the selected channel and its threads."""
    channel = [selection.channel]
    return list(selection.sessions) or [*channel, *await tx.column(_IN_CHANNELS, selection.server, channel)]


async def going_with(tx: Tx, selection: Selection) -> list[Selection]:
    """Selects the knowledge that a wiped place owns, and the questions that are copies of the selected messages."""
    server, ids, before = selection.server, list(selection.external_ids), selection.before
    whole, questions = list[str](), list[str]()
    if selection.author_id:  # An answer takes its question along, whoever asked it.
        sql = "SELECT session FROM log WHERE server = $1 AND author_id = $2 AND role <> 'assistant' AND hidden = 0"
        whole = await tx.column(
            f"{sql} AND external_id = $3 AND NOT ({ON_A_PLATFORM})", server, selection.author_id, ANSWER
        )
    elif selection.sessions or selection.channel:
        places = await places_in(tx, selection)
        pools = [knowledge_pool(owner, kind) for owner in places for kind in (ANSWERS, DOCUMENTS)]
        whole = [] if ids else await tx.column(_IN_CHANNELS, server, pools)
        sql = "SELECT session FROM official_answers WHERE asked_in IN [$1]"
        questions = await (tx.column(f"{sql} AND asked_id IN [$2]", places, ids) if ids else tx.column(sql, places))
    elif selection.pools and selection.before is not None and not selection.digests:  # Retention leaves the answers.
        before, questions = None, await tx.column(
            "SELECT o.session FROM official_answers o CROSS JOIN log m WHERE o.server = $1 AND o.pool IN [$2] "
            "AND m.session = o.asked_in AND m.external_id = o.asked_id AND m.position + 0 < $3",
            server, [knowledge_pool(pool, ANSWERS) for pool in selection.pools], selection.before,
        )  # fmt: skip
    return [
        Selection(server, sessions=tuple(homes), external_ids=parts, before=before)
        for homes, parts in ((whole, ()), (questions, (QUESTION,)))
        if homes
    ]


async def _read(tx: Tx, condition: str, *parameters: object) -> list[OfficialAnswer]:
    sql = f"SELECT number, session, pool FROM official_answers WHERE replaced = 0 AND {condition}"
    found = await tx.rows(sql, *parameters)
    held = await rows.select(tx, "m.session IN [$1]", [row[1] for row in found])
    texts = {(message.session, message.external_id): message for message in held}
    return [
        OfficialAnswer(number, Place(session, pool), texts.get((session, QUESTION)), texts[session, ANSWER])
        for number, session, pool in found
        if (session, ANSWER) in texts
    ]


class OfficialAnswers(Tables):
    add = writes_to_server(as_method(add))

    @reads
    async def numbers(self, tx: Tx, server: str, pools: tuple[str, ...]) -> dict[str, int]:
        """Returns the number of each answer in these pools, by session, lowest first."""
        sql = "SELECT session, number FROM official_answers WHERE server = $1 AND pool IN [$2] AND replaced = 0"
        return dict(await tx.rows(f"{sql} ORDER BY number", server, list(pools)))

    @reads
    async def at(self, tx: Tx, homes: list[str]) -> list[OfficialAnswer]:
        """Returns the answers that these sessions hold, by number."""
        return await _read(tx, "session IN [$1] ORDER BY number", homes)

    @reads
    async def replaced(self, tx: Tx, server: str = "") -> list[str]:
        where, parameters = ("AND server = $1", [server]) if server else ("", [])
        return await tx.column(f"SELECT session FROM official_answers WHERE replaced = 1 {where}", *parameters)
