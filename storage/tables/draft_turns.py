"""Keeps an automatic answer as a draft, and queues it as a reply once staff approve it."""

import json
from collections.abc import Sequence

from bot.domain.drafts import DRAFT, Choice, Draft
from bot.domain.errors import InputError
from bot.domain.messages import Count, Message, Said
from bot.domain.official_answers import Added
from bot.domain.records import AuditEntry, CallUsage
from bot.domain.turns import SessionState, Source, Turn
from storage.engine.database import Tables, Tx, writes
from storage.tables import corrected_replies, drafts, ledger, outbox, reply_sources, text_slots, turns
from storage.tables.corrected_replies import Correcting


async def _queue(
    tx: Tx, draft: Draft, turn: Turn, reply: Said, count: Count, choice: Choice, member: str
) -> Message | None:
    await tx.lock(draft.server)
    if not await drafts.settle(tx, [draft.id], choice, member):
        return None
    if not await turns.open_unasked(tx, turn):
        raise InputError("I am answering that question already, so the draft was not posted")
    return await turns.append_reply(tx, turn, reply, count)


class DraftTurns(Tables):
    @writes
    async def keep(self, tx: Tx, state: SessionState, draft: Draft, ids: Sequence[int], usage: CallUsage) -> bool:
        """Charges for the draft, and stores it unless one of `ids` was erased."""
        await tx.lock(draft.server)
        await ledger.charge(tx, usage)
        if not await turns.unchanged(tx, state, ids, False):
            return False
        slot = await text_slots.put(tx, json.dumps(draft.texts, ensure_ascii=False))
        sql = "INSERT INTO drafts VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)"
        await tx.run(sql, *draft[:7], json.dumps(draft.sources), slot)
        await tx.run_many("INSERT INTO draft_sources VALUES ($1, $2)", [(number, draft.id) for number in set(ids)])
        await outbox.add(tx, draft.server, DRAFT, draft.id, draft.created)
        return True

    @writes
    async def post(
        self, tx: Tx, draft: Draft, turn: Turn, reply: Said, count: Count, sources: Sequence[Source], entry: AuditEntry
    ) -> bool:
        """Returns False if the draft waits no more."""
        if not (kept := await _queue(tx, draft, turn, reply, count, "posted", entry.actor_id)):
            return False
        await reply_sources.keep(tx, kept, sources, draft.texts.prompt)
        await ledger.record(tx, draft.server, entry)
        return True

    @writes
    async def post_edited(
        self, tx: Tx, draft: Draft, turn: Turn, reply: Said, count: Count, change: Correcting
    ) -> Added | None:
        """Queues the draft and corrects it before it goes up. Returns None if it waits no more."""
        if not (kept := await _queue(tx, draft, turn, reply, count, "edited", change.answer.author.id)):
            return None
        await drafts.drop_texts(tx, [draft.id])
        change = change._replace(reply=kept, action="edit and post a draft")
        return (await corrected_replies.correct(tx, turn.state.place, change, count, ()))[0]
