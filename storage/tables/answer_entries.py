"""Official answers and solutions as they leave for a file, and come back from one."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from bot.domain.messages import Author, Count, Said
from bot.domain.official_answers import ANSWER, QUESTION, AnswerEntry, OverruledMessage, SolutionEntry, question_hash
from bot.domain.places import ANSWERS, Place, knowledge_place
from bot.domain.text.secrets import masked
from storage.engine.database import Tables, Tx, reads, writes
from storage.tables import edits_and_wipes, history, log, members, official_answers, sessions
from storage.tables.corrected_replies import link_copy


async def _entry(tx: Tx, session: str, number: int, asked_in: str, asked_id: str) -> AnswerEntry | None:
    found = await tx.rows(
        "SELECT external_id, id, author_id, author, text, time FROM messages WHERE session = $1 AND hidden = 0", session
    )
    said = {row[0]: Said(row[0], Author(*row[2:4]), masked(row[4]), row[5]) for row in found}
    if ANSWER not in said:
        return None
    overruled = await tx.rows(
        "SELECT coalesce((SELECT session FROM log WHERE id = o.message AND hidden = 0), ''), external_id, time, words "
        "FROM overruled o WHERE answer IN [$1] ORDER BY time, external_id",
        [row[1] for row in found],
    )
    home, follows = Place(session), await _follows(tx, asked_in, [row[1] for row in found if row[0] == QUESTION])
    if follows is None:  # No import could tie the copy to its original.
        del said[QUESTION]
    return AnswerEntry(
        await sessions.locate(tx, Place(home.owner)), replace(said[ANSWER], id=home.root_id),
        for_server=home.owner == home.server and not home.is_own_server, number=number,
        question=replace(said[QUESTION], id=asked_id) if QUESTION in said else None, asked_in=asked_in,
        follows=follows or (),
        overrules=tuple(OverruledMessage(at, id, time, json.loads(words)) for at, id, time, words in overruled),
    )  # fmt: skip


async def _follows(tx: Tx, asked_in: str, copies: Sequence[int]) -> tuple[str, ...] | None:
    """Returns the ids of the earlier messages whose words a question holds, or None if one cannot be named."""
    listed = await tx.value("SELECT ids FROM sources WHERE reply IN [$1] AND kind = 'quoted'", list(copies))
    names = []
    for number in json.loads(listed or "[]"):
        # A message gets a new row with a new title, which lists the ids that it had.
        sql = "SELECT reply, ids FROM sources WHERE session = $1 AND last_id >= $2 AND first_id <= $2"
        versions = await tx.rows(f"{sql} AND kind = 'version'", asked_in, number)
        ids = [number, *(new for new, old in versions if number in json.loads(old))]
        names.append(await tx.value("SELECT external_id FROM log WHERE id IN [$1] AND hidden = 0", ids))
    return tuple(names) if all(names) else None


async def _store(tx: Tx, entry: AnswerEntry, count: Count) -> str:
    """Returns the outcome, in the words of `log.backfill`."""
    place, question = await sessions.locate(tx, entry.place), entry.question
    home = knowledge_place(place.server if entry.for_server else place.pool, ANSWERS, entry.said.id)
    if obstacle := (await log.obstacles(tx, home, [ANSWER])).get(ANSWER):
        return obstacle
    if await members.withheld(tx, place.server, [entry.said]):
        return log.WITHHELD
    if question and await tx.value(
        "SELECT 1 FROM official_answers o CROSS JOIN log a WHERE o.server = $1 AND o.pool = $2 "
        "AND o.question_hash = $3 AND a.session = o.session AND a.external_id = $4 AND a.time > $5",
        place.server, home.pool, question_hash(question.text), ANSWER, entry.said.time,
    ):  # fmt: skip
        return log.OUTDATED
    asked_in = entry.asked_in and _here(place, entry.asked_in)
    originals = await _originals(tx, Place(asked_in), question, entry.follows) if question and asked_in else []
    if asked_in and not originals:
        question = None
    if entry.number:  # It keeps its number unless the server has given that already.
        await tx.run(
            "INSERT INTO answer_numbers VALUES ($1, $2) "
            "ON CONFLICT (server) DO UPDATE SET latest = $2 WHERE answer_numbers.latest < $2",
            place.server, entry.number - 1,
        )  # fmt: skip
    added = await official_answers.add(
        tx, place, question, entry.said, count, for_server=entry.for_server, asked_in=asked_in, action="",
        name=entry.said.id,
    )  # fmt: skip
    if (earlier := originals[1:]) and (copy := await history.find(tx, home.session, QUESTION)):
        await link_copy(tx, copy, "quoted", asked_in, earlier)
    for index, one in enumerate(entry.overrules, 1):
        held = await history.find(tx, _here(place, one.session), one.id) if one.session else None
        message, time = (held.id, held.time) if held else (-index, one.time)  # No row has a negative id.
        sql = "INSERT INTO overruled VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING"
        await tx.run(sql, added.answer.id, message, one.id, time, json.dumps(one.words))
    return log.STORED


def _here(place: Place, session: str) -> str:
    """A session of another server has been merged into this place, or is none of its business."""
    return session if Place(session).server == place.server else place.session


async def _originals(tx: Tx, place: Place, question: Said, follows: Sequence[str]) -> list[int]:
    """Returns the rows of the question and of those that it follows, or none unless all are there unchanged.

    A copy is kept only beside its originals, through which deletes, edits and retention reach it.
    """
    copied = [question, *(replace(question, id=id) for id in follows)]
    held = [found.id for one in copied if (found := await history.find(tx, place.session, one.id))]
    return held if len(held) == len(copied) and not await edits_and_wipes.outdated(tx, place, copied) else []


class AnswerEntries(Tables):
    @reads
    async def page(self, tx: Tx, after: tuple[str, int], size: int) -> list[AnswerEntry]:
        """Returns the answers that follow this server and number."""
        found = await tx.rows(
            "SELECT session, number, asked_in, asked_id FROM official_answers WHERE (server, number) > ($1, $2) "
            "AND replaced = 0 AND server NOT IN (SELECT server FROM removals) ORDER BY server, number LIMIT $3",
            *after, size,
        )  # fmt: skip
        return [entry for row in found if (entry := await _entry(tx, *row))]

    @writes
    async def seed(self, tx: Tx, entries: Sequence[AnswerEntry], count: Count) -> Counter[str]:
        for server in sorted({entry.place.server for entry in entries}):
            await tx.lock(server)
        return Counter([await _store(tx, entry, count) for entry in entries])

    @reads
    async def solutions(self, tx: Tx, session: str) -> dict[str, list[str]]:
        """Returns who has marked each of the session's messages, as it reads now."""
        marks = defaultdict(list)
        for external_id, member in await tx.rows(
            "SELECT r.external_id, r.member FROM reactions r CROSS JOIN log m WHERE r.session = $1 AND r.kind = "
            "'solution' AND m.session = r.session AND m.external_id = r.external_id AND m.edited <= r.edited "
            "ORDER BY r.member",
            session,
        ):
            marks[external_id].append(member)
        return marks

    @writes
    async def seed_solutions(self, tx: Tx, entries: Sequence[SolutionEntry], now: float) -> None:
        """Marks only messages that a file brought in. For the others, a mark that is missing was taken back."""
        for entry in sorted(entries, key=lambda entry: entry.place.server):
            await tx.lock(server := entry.place.server)
            marks = [Said("", Author(member, ""), "", entry.said.time) for member in entry.marked_by]
            silent = await members.withheld(tx, server, marks)
            await tx.run_many(
                "INSERT INTO reactions SELECT server, session, external_id, $3, 'solution', edited, $4, 1 FROM log "
                "WHERE session = $1 AND external_id = $2 AND hidden = 0 AND origin = 'imported' AND edited = 0 "
                "ON CONFLICT DO NOTHING",
                [(entry.place.session, entry.said.id, one.author.id, now) for one in marks if one not in silent],
            )
