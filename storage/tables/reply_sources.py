"""What each reply drew on, and the prompt behind each session's last reply."""

import json
from collections.abc import Collection, Sequence

from bot.domain.messages import Message
from bot.domain.text.strings import storable
from bot.domain.turns import Source, SourceKind, Trace
from storage.engine.database import Tables, Tx, reads
from storage.tables import rows, text_slots
from storage.tables.rows import own_exchange


async def keep(tx: Tx, reply: Message, sources: Sequence[Source], prompt: str) -> None:
    await tx.run_many(
        "INSERT INTO sources VALUES ($1, $2, $3, $4, $5, $6)",
        [
            (reply.id, kind, session, first, min(last, reply.id - 1), ids and json.dumps(ids, separators=(",", ":")))
            for kind, session, first, last, ids in sources
        ],
    )
    await text_slots.drop(tx, [await tx.value("SELECT slot FROM prompts WHERE session = $1", reply.session)])
    await tx.run(
        "INSERT INTO prompts VALUES ($1, $2, $3) ON CONFLICT (session) DO UPDATE SET reply = $2, slot = $3",
        reply.session, reply.id, await text_slots.put(tx, storable(prompt)),
    )  # fmt: skip


async def drop_prompts(tx: Tx, replies: Collection[int]) -> None:
    await text_slots.drop(tx, await tx.column("DELETE FROM prompts WHERE reply IN [$1] RETURNING slot", list(replies)))


async def _cited(tx: Tx, reply: int) -> list[Message]:
    """Returns the messages in the order in which the reply cites them."""
    lists = await tx.column("SELECT ids FROM sources WHERE reply = $1 AND kind = 'cited'", reply)
    ids = [number for listed in lists for number in json.loads(listed)]
    return sorted(await rows.visible(tx, ids), key=lambda message: ids.index(message.id))


class ReplySources(Tables):
    @reads
    async def cited(self, tx: Tx, reply: int) -> list[Message]:
        return await _cited(tx, reply)

    @reads
    async def last(self, tx: Tx, sessions: Sequence[str], only_author: str = "") -> Trace | None:
        """Returns the trace of the newest reply in these sessions, to anybody or to `only_author`."""
        number = await tx.value(
            "SELECT max((SELECT id FROM log m WHERE session = s.session AND role = 'assistant' AND origin = 'own' "
            f"AND hidden = 0 AND {own_exchange('$2')} ORDER BY position DESC, id DESC LIMIT 1)) "
            "FROM sessions s WHERE s.session IN [$1]",
            list(sessions),
            only_author,
        )
        if number is None:
            return None
        (reply,) = await rows.visible(tx, [number])
        sources: dict[SourceKind, list[Message]] = {}
        listed = await tx.rows("SELECT kind, session, first_id, last_id, ids FROM sources WHERE reply = $1", number)
        for kind, session, first, last, ids in listed:
            if kind == "cited":
                sources[kind] = sources.get(kind) or await _cited(tx, number)
            elif ids:
                sources.setdefault(kind, []).extend(await rows.visible(tx, json.loads(ids)))
            elif kind != "summary":
                span = "m.session = $1 AND m.id BETWEEN $2 AND $3 AND m.role <> 'note' ORDER BY m.position, m.id"
                sources.setdefault(kind, []).extend(await rows.select(tx, span, session, first, last))
        prompt = await tx.value("SELECT body FROM prompts JOIN texts ON texts.id = slot WHERE reply = $1", number)
        return Trace(reply, sources, any(row[0] == "summary" for row in listed), prompt)
