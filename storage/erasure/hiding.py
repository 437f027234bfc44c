"""Blanks messages and drops all that was derived from them, within the caller's transaction."""

from collections import defaultdict
from collections.abc import Sequence

from bot.domain.messages import RECALL_ONLY
from bot.domain.places import Place
from bot.domain.records import JobsDue
from storage.engine.database import Row, Tx
from storage.tables import (
    chunk_points,
    documents,
    drafts,
    erased_sources,
    facts,
    jobs,
    official_answers,
    outbox,
    passages,
    reactions,
    reply_sources,
    sessions,
    speakers,
    summaries,
    text_slots,
)

NO_SLOT = 0


async def drop_text(tx: Tx, messages: Sequence[Row]) -> None:
    """Drops the text of messages and all that was derived from it. Each row begins with an id, a slot and a chunk."""
    ids = [row[0] for row in messages]
    await text_slots.drop(tx, [row[1] for row in messages])
    await summaries.forget(tx, {row[2] for row in messages if row[2] is not None})
    await facts.forget(tx, ids)
    await chunk_points.forget(tx, ids)
    await drafts.forget(tx, ids)
    await reply_sources.drop_prompts(tx, ids)


async def hide(tx: Tx, server: str, ids: Sequence[int], *, tombstones: bool = True) -> dict[int, str]:
    """Leaves only ids and hashes of the messages. Returns the session of each that was still visible, by id.

    Only rows that neither a platform nor a restore can bring back may go without `tombstones`.
    """
    sql = "SELECT id, text_slot, chunk, session, pool, author_id, external_id FROM log WHERE id IN [$1] AND hidden = 0"
    hidden = await tx.rows(sql, list(ids))
    ids, homes = [row[0] for row in hidden], {row[0]: row[3] for row in hidden}
    unnamed = "" if tombstones else ", external_id = NULL"
    await tx.run(f"UPDATE log SET hidden = 1, text_slot = $2{unnamed} WHERE id IN [$1]", ids, NO_SLOT)
    await drop_text(tx, hidden)
    await speakers.release(tx, server, {row[5] for row in hidden})
    by_pool = defaultdict(list)
    for row in hidden:
        by_pool[row[4]].append(row[0])
    for pool, numbers in by_pool.items():
        await sessions.record_erasure(tx, pool, numbers)
    await tx.run("UPDATE sessions SET epoch = epoch + 1 WHERE session IN [$1]", sorted({*homes.values()}))
    await passages.drop(tx, ids)
    if knowledge := [session for session in {*homes.values()} if Place(session).is_knowledge]:
        await official_answers.forget(tx, knowledge)
        await documents.forget(tx, knowledge)
    posts = [(row[3], row[6]) for row in hidden if row[6]]
    await outbox.drop(tx, posts)
    parts = await tx.rows("SELECT session, external_id FROM parts WHERE message IN [$1]", ids)
    await reactions.drop(tx, [*posts, *parts])
    return homes


async def derived_from(tx: Tx, ids: Sequence[int]) -> set[tuple[str, str]]:
    """Finds the sessions with a summary or facts of these messages, each with the job that makes them again."""
    found = await tx.rows(
        f"SELECT session, 'summary' FROM log WHERE id IN [$1] AND chunk <> {RECALL_ONLY} UNION "
        "SELECT m.session, 'facts' FROM extractions e JOIN log m ON m.id = e.message WHERE e.message IN [$1]",
        list(ids),
    )
    return set(found)


async def withdraw(tx: Tx, place: Place, reply: int, post_ids: Sequence[str]) -> None:
    """Erases a session's newest reply if one of its posts was deleted before the reply was known by that id."""
    sql = "SELECT 1 FROM tombstones WHERE session = $1 AND external_id IN [$2]"
    if await tx.value(sql, place.session, list(post_ids)):
        await hide_reply(tx, place.server, reply)


async def hide_reply(tx: Tx, server: str, reply: int, jobs_due: JobsDue = ()) -> None:
    """Erases one reply and what was derived from it, and leaves the later replies that drew on it."""
    await erased_sources.keep_erased(tx, [reply], float("-inf"))
    for session, lost in await derived_from(tx, [reply]):
        await jobs.wake(tx, [session], tuple(job for job in jobs_due if job[0] == lost))
    await hide(tx, server, [reply])
