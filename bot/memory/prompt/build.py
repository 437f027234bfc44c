"""Builds one prompt: shares out the tokens, lets the strategy read, and lays out what it chose."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

from bot.concurrency.long_text import off_loop
from bot.core import Core
from bot.domain.audience import Reach
from bot.domain.errors import InputError
from bot.domain.facts.fact import Fact
from bot.domain.messages import Author, Count, Message
from bot.domain.notes import notes_cost
from bot.domain.places import Place
from bot.domain.records import Summary
from bot.domain.text.strings import storable
from bot.domain.transcript import MESSAGE_OVERHEAD, heading_cost, line
from bot.domain.turns import SessionState
from bot.forgetting import retention
from bot.forgetting.offline_changes import recheck_now
from bot.memory.facts.lookup import facts_about
from bot.memory.prompt import budget
from bot.memory.prompt.layout import Prompt, Question, assemble, new_message
from bot.memory.reach import find_reach, own_exchanges, without
from bot.memory.strategies import STRATEGIES
from bot.memory.strategies.thread import with_thread
from bot.memory.strategies.view import View
from bot.settings.policy import Policy

_LONGEST_REPLY = 4096  # tokens of the window that are left for the answer, or a quarter of a small one
_IMAGE_TOKENS = 1100


class TooLongError(InputError):
    """The new message alone does not fit the model."""


@dataclass(frozen=True, slots=True)
class _Shelf:
    core: Core
    reach: Reach
    question: Message
    policy: Policy

    async def newest(self, tokens: int, messages: int | None = None) -> list[Message]:
        if not self.reach.pools:
            return []
        return await self.core.store.history.newest(self.question, max(tokens, 0), messages, self.reach.only_author)

    async def summary(self, newest: Sequence[Message]) -> Summary:
        if self.reach.only_author or not self.reach.pools:
            return Summary()
        chunks = {message.chunk for message in newest if message.chunk is not None}
        return await self.core.store.summaries.summary(self.question.session, chunks)

    async def matches(self, tokens: int, newest: Sequence[Message], *, meaning_only: bool = False) -> list[Message]:
        return await self.core.recall.rank(
            self.question, self.reach, newest, tokens=tokens, timezone=self.policy.timezone, meaning_only=meaning_only
        )

    async def facts(self, newest: Sequence[Message]) -> list[Fact]:
        return await facts_about(self.core.store, self.reach, self.question, newest)


async def unstored(core: Core, place: Place, author: Author, text: str) -> Message:
    """A question that is not in the log, and so comes after all of it."""
    speaker, text = await core.store.turns.speaker(place.server, author), storable(text)
    tokens, now, last = core.count(line(speaker, text)), core.clock(), float("inf")
    return Message(0, place.session, "", "user", "addressed", author.id, speaker, text, tokens, now, last, None, None)


async def current_reach(
    core: Core, state: SessionState, policy: Policy, *, needed: bool = True, asker: str = ""
) -> tuple[Reach, bool]:
    """Where recall may look, once whatever has expired or was deleted unheard is erased; and whether any may be."""
    place = state.place
    reach = await find_reach(core, place, policy if needed else replace(policy, reach="channel"), asker)
    reach, expired = without(reach, state.unchecked), await retention.expire_in(core, state)
    if state.unchecked.isdisjoint((place.pool, place.channel)):
        return reach, expired
    pools = (place.pool,) if await recheck_now(core, place) else ()
    return replace(reach, pools=pools, only_session=place.session), True


async def build_prompt(
    core: Core, state: SessionState, policy: Policy, question: Question, most: int | None = None
) -> Prompt:
    """`most` caps the memory further, for a server that has refused a longer prompt."""
    count = cache(core.count)  # fitting a part and laying it out ask about the same text
    strategy = STRATEGIES[policy.strategy]
    reach, changed = await current_reach(core, state, policy, needed=strategy.reaches, asker=question.message.author_id)
    if changed:
        state, question = await _reread(core, state, question)
    if reach.only_author or not reach.pools:
        own_root = await own_exchanges(core, reach, [question.root]) if question.root and reach.pools else []
        question = replace(question, root=own_root[0] if own_root else None)
        state = replace(state, notes=await own_exchanges(core, reach, state.notes))
    window = core.model.context_window(policy.model)
    window -= min(_LONGEST_REPLY, window // 4)
    if question.quoted:
        # A quote is part of the new message, but the bot's own words are memory, and no way round the limit.
        share = min(window // 4, policy.tokens) if question.quoted.role == "assistant" else window // 4
        quoted = await off_loop(len(question.quoted.text), budget.shortened, question.quoted, share, count)
        question = replace(question, quoted=quoted)
    size = sum(len(message.text) for message in (question.message, question.quoted) if message)
    fixed = await off_loop(size, _fixed_parts, policy, question, count)
    if (room := window - sum(fixed.values())) < 0:
        raise TooLongError(
            f"with the persona, that message takes {window - room:,} tokens, and the model has room for {window:,}"
        )
    room = room if most is None else min(room, most)
    tokens = min(policy.tokens, room)
    notes = _notes_that_fit(state.notes, tokens // 4, count)
    root = question.root and budget.shortened(question.root, tokens // 3 - heading_cost(budget.ROOT, count), count)
    pinned = notes_cost(notes, count) + (root.tokens + heading_cost(budget.ROOT, count) if root else 0)
    source = _Shelf(core, reach, question.message, policy)
    view = View(source, policy, question.message, tokens - pinned, room - pinned, count)
    missed = state.place.parent and not strategy.follows and (state.has_unread or await _others_wrote_last(source))
    memory = await (with_thread(strategy, view) if missed else strategy.select(view))
    if reach.only_author:
        memory = replace(memory, spare=None)  # no summary would ever be shown
    if question.quoted and memory.recent and memory.recent[-1] == question.quoted:
        question = replace(question, quoted=None)
    return assemble(policy, replace(question, root=root), notes, memory, fixed, count)


async def _others_wrote_last(source: _Shelf) -> bool:
    return any(message.origin in ("overheard", "fetched") for message in await source.newest(0, 1))


async def _reread(core: Core, state: SessionState, question: Question) -> tuple[SessionState, Question]:
    wanted = [message.id for message in (*state.notes, question.quoted, question.root) if message]
    left = set(await core.store.history.visible(wanted))
    quoted, root = (message if message in left else None for message in (question.quoted, question.root))
    return replace(state, notes=[n for n in state.notes if n in left]), replace(question, quoted=quoted, root=root)


def _fixed_parts(policy: Policy, question: Question, count: Count) -> dict[str, int]:
    template = count(policy.template) if policy.format == "text" else 0
    images = _IMAGE_TOKENS * len(question.images)
    return {
        "persona": count(policy.persona) + template + MESSAGE_OVERHEAD,
        "new message": count(new_message(question, policy)) + images + 3 * MESSAGE_OVERHEAD,
    }


def _notes_that_fit(notes: Sequence[Message], tokens: int, count: Count) -> Sequence[Message]:
    """All of them, unless the limit was lowered after they were pinned: then the newest."""
    while notes and notes_cost(notes, count) > tokens:
        notes = notes[1:]
    return notes
