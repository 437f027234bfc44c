"""The queries on each session's summary tree."""

import json
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from bot.domain.messages import Message
from bot.domain.places import Place
from bot.domain.records import Summary, SummaryNode
from bot.domain.text.secrets import masked, prepare
from bot.domain.text.strings import storable
from bot.domain.turns import UNSENT
from storage.engine.database import Row, Tables, Tx, as_method, reads, writes_to_server
from storage.tables import rows, text_slots

SHOWN_CHUNKS = 16  # A prompt reads at most this many beside the overall summary.
_TEXT = "(SELECT body FROM texts WHERE texts.id = slot)"
_NODE = f"SELECT id, level, position, section, through, {_TEXT}, share FROM summaries"
_SET_PARENT = {
    "chunk": "UPDATE log SET chunk = $1 WHERE id IN [$2] AND chunk IS NULL AND hidden = 0",
    "section": "UPDATE summaries SET section = $1 WHERE id IN [$2] AND section IS NULL",
}


async def _nodes(tx: Tx, condition: str, *parameters: object, mask: Callable[[str], str] = masked) -> list[SummaryNode]:
    found = map(SummaryNode._make, await tx.rows(f"{_NODE} WHERE {condition}", *parameters))
    return [node._replace(text=node.text and mask(node.text)) for node in found]  # An old summary may hold a secret.


async def _head(tx: Tx, session: str, mask: Callable[[str], str] = masked) -> list[SummaryNode]:
    """Returns the overall summary, stored as level 'digest', and then the newest chunks that it does not cover."""
    here = rows.leading(tx, "session", "$1")
    overall = await _nodes(tx, f"{here} AND level = 'digest' ORDER BY session, id LIMIT 1", session, mask=mask)
    through = (overall[0].through or 0) if overall else 0
    condition = f"{here} AND level = 'chunk' AND id > $2 ORDER BY session DESC, id DESC LIMIT $3"
    chunks = await _nodes(tx, condition, session, through, SHOWN_CHUNKS, mask=mask)
    return overall + sorted(chunks, key=lambda chunk: (chunk.position, chunk.id))


async def _delete(tx: Tx, condition: str, *parameters: object) -> None:
    await text_slots.drop(tx, await tx.column(f"DELETE FROM summaries WHERE {condition} RETURNING slot", *parameters))


async def forget(tx: Tx, chunks: Collection[int]) -> None:
    """Drops the summaries of these chunks and of all nodes above them. Hide the messages first."""
    found = await tx.rows("SELECT id, session, section FROM summaries WHERE id IN [$1]", list(chunks))
    sections = list({section for _, _, section in found if section})
    stale = [*chunks, *sections]
    await text_slots.drop(tx, await tx.column("SELECT slot FROM summaries WHERE id IN [$1]", stale))
    await tx.run("UPDATE summaries SET slot = NULL, left_out = NULL WHERE id IN [$1]", stale)
    oldest = {session: number for number, session, _ in sorted(map(tuple, found), reverse=True)}
    for session, number in oldest.items():
        await _delete(tx, "session = $1 AND level = 'digest' AND through >= $2", session, number)
    left = "SELECT 1 FROM log WHERE log.session = summaries.session AND chunk = summaries.id AND hidden = 0"
    await _delete(tx, f"id IN [$1] AND NOT EXISTS ({left})", list(chunks))
    left = "SELECT 1 FROM summaries c WHERE c.session = summaries.session AND c.section = summaries.id"
    await _delete(tx, f"id IN [$1] AND NOT EXISTS ({left})", sections)


async def _add_nodes(tx: Tx, place: Place, level: str, groups: Sequence[Sequence[Message | SummaryNode]]) -> None:
    """Adds a node for each group, unless all its children were erased or given a parent meanwhile."""
    for children in groups:
        sql = "INSERT INTO summaries (session, level, position) VALUES ($1, $2, $3)"
        number = await tx.insert(sql, place.session, level, children[0].position)
        if not await tx.run(_SET_PARENT[level], number, [child.id for child in children]):
            await _delete(tx, "id = $1", number)


async def _voices(tx: Tx, place: Place, members: Collection[str]) -> list[Row]:
    """Lists each chunk that has words of one of these members, with that member, its slot and its `left_out`."""
    theirs = "server = $1 AND author_id IN [$2]"
    return await tx.rows(
        f"SELECT DISTINCT c.id, t.author_id, c.slot, c.left_out FROM (SELECT id, author_id FROM log WHERE {theirs} "
        f"AND role <> 'assistant' UNION ALL SELECT message, author_id FROM passages WHERE {theirs} "
        f"UNION ALL SELECT message, author_id FROM ignored_replies WHERE {theirs} LIMIT {2**62}) t "
        "CROSS JOIN log m CROSS JOIN summaries c WHERE m.id = t.id AND m.session || '' = $3 AND c.id = m.chunk",
        place.server, list(members), place.session,
    )  # fmt: skip


async def _repeating(tx: Tx, place: Place, ignored: Collection[str]) -> set[int]:
    """Returns the chunks whose summaries were made from words of members who are ignored now."""
    found = await _voices(tx, place, ignored) if ignored else ()
    return {chunk for chunk, member, slot, left_out in found if slot and member not in json.loads(left_out or "[]")}


async def _summary(tx: Tx, session: str, chunks: Collection[int], ignored: Collection[str]) -> Summary:
    head = await _head(tx, session, mask=str)
    if not head:
        return Summary()
    if await _repeating(tx, Place(session), ignored):
        return Summary(lacking=True)
    through = head[0].through or 0
    shown = {node.id for node in head if node.text}
    lacking = await tx.value("SELECT 1 FROM summaries WHERE session = $1 AND slot IS NULL LIMIT 1", session)
    covered = frozenset(chunk for chunk in chunks if chunk <= through or chunk in shown)
    parts = tuple(node.text for node in head if node.text)
    return Summary(parts, covered, bool(lacking) or len(head) >= SHOWN_CHUNKS)


class Summaries(Tables):
    head = reads(as_method(_head))
    add_nodes = writes_to_server(as_method(_add_nodes))

    @reads
    async def outdated(self, tx: Tx, place: Place, ignored: Collection[str]) -> set[int]:
        """Returns the chunks that were summarised before one of their authors was ignored, or ceased to be."""
        sql = "SELECT id, left_out FROM summaries WHERE session = $1 AND left_out IS NOT NULL"
        lacking = {chunk for chunk, ids in await tx.rows(sql, place.session) if set(json.loads(ids)) - {*ignored}}
        return lacking | await _repeating(tx, place, ignored)

    @writes_to_server
    async def reset(self, tx: Tx, place: Place, chunks: Collection[int]) -> None:
        await forget(tx, chunks)

    async def summary(self, session: str, chunks: Collection[int], ignored: Collection[str] = ()) -> Summary:
        found = await self.database.read(lambda tx: _summary(tx, session, chunks, ignored), brief=not ignored)
        await prepare("\n".join(found.parts))  # Masking may have to wait for its rules, which no brief read may do.
        return replace(found, parts=tuple(map(masked, found.parts)))

    @reads
    async def unchunked(self, tx: Tx, session: str, limit: int) -> list[Message]:
        """Returns the oldest messages that are in no chunk, up to the first that still waits for a reply."""
        replied = "SELECT 1 FROM log WHERE session = $1 AND external_id = $2 || turns.external_id"
        sql = f"SELECT min(position) FROM turns WHERE session = $1 AND NOT EXISTS ({replied})"
        waiting = await tx.value(sql, session, UNSENT)
        loose = "m.session = $1 AND m.chunk IS NULL AND m.position < $2 AND m.role <> 'note'"
        before = float("inf") if waiting is None else waiting
        return await rows.select(tx, f"{loose} ORDER BY m.position, m.id LIMIT $3", session, before, limit)

    @writes_to_server
    async def halve(self, tx: Tx, place: Place, chunk: SummaryNode, messages: Sequence[Message]) -> None:
        await tx.run("UPDATE log SET chunk = NULL WHERE session = $1 AND chunk = $2", place.session, chunk.id)
        await forget(tx, [chunk.id])
        ordered, half = sorted(messages, key=lambda message: (message.position, message.id)), len(messages) // 2
        await _add_nodes(tx, place, "chunk", [ordered[:half], ordered[half:]])

    @reads
    async def lacking(self, tx: Tx, session: str) -> tuple[SummaryNode, list[Message], list[SummaryNode]] | None:
        """Returns the newest chunk that lacks a summary, with its messages, or else such a section, with its chunks."""
        if not (found := await _nodes(tx, "session = $1 AND slot IS NULL ORDER BY level, id DESC LIMIT 1", session)):
            return None
        if (node := found[0]).level == "section":
            chunks = await _nodes(tx, "session = $1 AND section = $2 ORDER BY position, id", session, node.id)
            return node, [], chunks
        return node, await rows.select(tx, "m.session = $1 AND m.chunk = $2", session, node.id), []

    @reads
    async def tops(self, tx: Tx, session: str) -> list[SummaryNode]:
        """Returns the sections and the chunks outside them, which together cover all that is summarised."""
        return await _nodes(tx, "session = $1 AND level <> 'digest' AND section IS NULL ORDER BY position, id", session)

    @writes_to_server
    async def fill(
        self, tx: Tx, place: Place, epoch: int, node: SummaryNode, text: str, sources: Sequence[int],
        ignored: Collection[str] = (),
    ) -> None:  # fmt: skip
        """Stores nothing if a chunk's `sources` were erased meanwhile. For a higher level, any erasure counts."""
        if node.level == "chunk":
            unchanged = await rows.all_visible(tx, sources)
        else:
            unchanged = epoch == await tx.value("SELECT epoch FROM sessions WHERE session = $1", place.session)
        if not unchanged:
            return
        if node.level == "digest":
            await _delete(tx, "session = $1 AND level = 'digest'", place.session)
            await tx.run(
                "INSERT INTO summaries (session, level, position, through, share, slot) "
                "VALUES ($1, 'digest', 0, $2, $3, $4)",
                place.session, node.through, node.share, await text_slots.put(tx, storable(text)),
            )  # fmt: skip
        elif await tx.value("SELECT 1 FROM summaries WHERE id = $1 AND slot IS NULL", node.id):
            voices = await _voices(tx, place, ignored) if ignored else ()
            left_out = sorted(member for chunk, member, *_ in voices if chunk == node.id)
            await tx.run(
                "UPDATE summaries SET slot = $2, left_out = $3 WHERE id = $1",
                node.id, await text_slots.put(tx, storable(text)), json.dumps(left_out) if left_out else None,
            )  # fmt: skip
