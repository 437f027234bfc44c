"""Builds one prompt: shares out the tokens, lets the strategy read, and lays out what it chose."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

from bot.concurrency.threads import off_loop
from bot.domain.errors import InputError
from bot.domain.messages import Count, Message
from bot.domain.notes import notes_cost, notes_that_fit
from bot.domain.transcript import MESSAGE_OVERHEAD, heading_cost, total
from bot.domain.turns import SessionState
from bot.memory.api import Reader
from bot.memory.memory_source import MemorySource
from bot.memory.prompt import budget
from bot.memory.prompt.layout import OF_DOCUMENTS, Prompt, Question, assemble, new_message
from bot.memory.prompt.official import with_official
from bot.memory.prompt.time_marks import TimeMarks
from bot.memory.strategies import STRATEGIES
from bot.memory.strategies.view import Memory, Strategy, View
from bot.settings.policy import Policy

_LONGEST_REPLY = 4096  # So many tokens of the window, or a quarter of a small one, are left for the answer.
_IMAGE_TOKENS = 1100


class TooLongError(InputError):
    """The new message alone does not fit the model."""


async def build(
    reader: Reader,
    state: SessionState,
    policy: Policy,
    question: Question,
    window: int,
    count: Count,
    most: int | None,
    strategy: Strategy | None = None,
) -> Prompt:
    """`window` is the model's, and `most` a further cap on the memory."""
    strategy = strategy or STRATEGIES[policy.strategy]
    count = cache(count)  # Fitting and laying out ask about the same text.
    if question.quoted and not await reader.confirmed(await reader.unerased([question.quoted])):
        question = replace(question, quoted=None)
    if question.root and not (reader.reach.pools and await reader.confirmed(await reader.allowed([question.root]))):
        question = replace(question, root=None)
    asked, allowed = question.message, await reader.allowed(state.notes)
    question, allowed = await _vouched(reader, question, allowed)
    window = prompt_room(window)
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
    # Documents must not make a prompt larger, so their part of the guide counts toward all but a tiny limit.
    explained = (
        min(count(OF_DOCUMENTS), policy.tokens // 10) if strategy.official and OF_DOCUMENTS in policy.persona else 0
    )
    tokens = min(policy.tokens - explained, room)
    notes = notes_that_fit(allowed, tokens // 4, count)
    root = question.root and budget.shortened(question.root, tokens // 3 - heading_cost(budget.ROOT, count), count)
    pinned = notes_cost(notes, count) + (root.tokens + heading_cost(budget.ROOT, count) if root else 0)
    marks = TimeMarks(question.message.time, policy.timezone, count)
    source = MemorySource(reader, asked, marks.charged)
    view = View(source, policy, asked, tokens - pinned, room - pinned, count, bool(state.place.parent))
    missed = state.place.parent and not strategy.follows and (state.has_unread or await _others_wrote_last(source))
    select = partial(_with_thread, strategy) if missed else strategy.select
    pointed_at = [one for one in (root, question.quoted) if one]
    memory, rule = await with_official(select, view, notes, pointed_at, recalls=strategy.official)
    notes, root = rule.kept(notes), None if root and rule.hides(root) else root
    if question.quoted and rule.hides(question.quoted):
        question = replace(question, quoted=None)
    if reader.reach.only_author:
        memory = replace(memory, spare=None)  # No summary would ever be shown.
    last = memory.recent[-1] if memory.recent else None
    if question.quoted and last and (last.id, last.text) == (question.quoted.id, question.quoted.text):
        question = replace(question, quoted=None)
    recent, times = marks.fitted(memory.recent)
    return assemble(policy, replace(question, root=root), notes, replace(memory, recent=recent), fixed, count, times)


async def _vouched(reader: Reader, question: Question, notes: Sequence[Message]) -> tuple[Question, list[Message]]:
    parts = {name: one for name in ("message", "quoted", "root") if (one := getattr(question, name))}
    marked = await reader.vouched([*parts.values(), *notes])
    return replace(question, **dict[str, Any](zip(parts, marked, strict=False))), marked[len(parts) :]


def prompt_room(window: int) -> int:
    return window - min(_LONGEST_REPLY, window // 4)


async def _with_thread(strategy: Strategy, view: View) -> Memory:
    """Shows a thread that the bot is joining, under a strategy that would not show what was said there."""
    thread = budget.newest_that_fit(await view.source.newest(view.tokens // 2), view.tokens // 2, view.count)
    memory = await strategy.select(replace(view, tokens=view.tokens - total(thread)))
    shown = {message.id for message in thread}
    return replace(memory, recent=thread, recalled=[message for message in memory.recalled if message.id not in shown])


async def _others_wrote_last(source: MemorySource) -> bool:
    return any(message.origin in ("overheard", "fetched") for message in await source.newest(0, 1))


def _fixed_parts(policy: Policy, question: Question, count: Count) -> dict[str, int]:
    template = count(policy.template) if policy.format == "text" else 0
    images = _IMAGE_TOKENS * len(question.images)
    return {
        "persona": count(policy.persona) + template + MESSAGE_OVERHEAD,
        "new message": count(new_message(question, policy)) + images + 3 * MESSAGE_OVERHEAD,
    }
